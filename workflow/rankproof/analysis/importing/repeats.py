"""Several runs of one case, as one row."""

from collections.abc import Iterable

import pandas as pd

from rankproof.analysis import tables
from rankproof.analysis.tables import KEY
from rankproof.model.status import SEVERITY, Status

_SPEEDS = ["time_us", "algbw_gb_s", "busbw_gb_s"]


def merge_repeats(launches: Iterable[tuple[pd.DataFrame, pd.DataFrame]]) -> tuple[pd.DataFrame, pd.DataFrame]:
    """The cases and samples of several launches, with a row per case."""
    pairs = [(tables.make_table(tables.CASES), tables.make_table(tables.SAMPLES)), *launches]
    cases, samples = (pd.concat(parts, ignore_index=True) for parts in zip(*pairs, strict=True))
    return fold_runs(cases, samples, KEY)


def fold_runs(cases: pd.DataFrame, samples: pd.DataFrame, axes: list[str]) -> tuple[pd.DataFrame, pd.DataFrame]:
    """Rows that agree in `axes` become the worst of them, with their median speed and all their samples."""
    case = cases.groupby(axes, dropna=False, sort=False).ngroup()
    worst = cases.loc[cases["status"].map(SEVERITY).astype(int).groupby(case).idxmin()].reset_index(drop=True)
    speeds = cases[_SPEEDS].groupby(case).median()
    worst[_SPEEDS] = speeds[worst["status"].isin([Status.PASS, Status.UNCHECKED])]
    worst["repeats"] = case.value_counts().astype("Int64")
    numbered = samples.merge(cases[KEY].assign(case=case).drop_duplicates(KEY), on=KEY)
    renamed = numbered.drop(columns=KEY).merge(worst[KEY], left_on="case", right_index=True)
    return worst, tables.make_table(tables.SAMPLES, renamed.reset_index(drop=True))
