"""Each case under the library's default, against the same case under each forced algorithm."""

from collections.abc import Collection
from dataclasses import fields

import pandas as pd

from rankproof.analysis import tables
from rankproof.model.case import Case
from rankproof.model.status import BROKEN

SAME_CASE = [
    "suite",
    "bytes",
    *(axis.name for axis in fields(Case) if axis.name in tables.CASES.keys() - {"algorithm"}),
]


def against_default(cases: pd.DataFrame, untimed_suites: Collection[str]) -> pd.DataFrame:
    """The timed rows of forced algorithms, with the `default_us` and `default_id` of the same case under `auto`.

    An algorithm that went wrong in any case of a collective is no candidate for it.
    """
    rows = cases[(cases["backend"] == "mpi") & (cases["timer"] != "tool")]
    kind = ["mpi", "environment", "collective", "algorithm"]
    has_time = rows["time_us"].notna()  # a failure that has one only missed a floor
    broken = pd.MultiIndex.from_frame(rows.loc[rows["status"].isin(BROKEN) & ~has_time, kind])
    timed = has_time & ~rows["suite"].isin(untimed_suites) & ~rows["oversubscribed"] & (rows["injected"] == "")
    is_default = rows["algorithm"] == "auto"
    defaults = rows.loc[timed & is_default, [*SAME_CASE, "time_us", "case_id"]]
    forced = rows[timed & ~is_default & ~pd.MultiIndex.from_frame(rows[kind]).isin(broken)]
    return forced.merge(defaults.rename(columns={"time_us": "default_us", "case_id": "default_id"}), on=SAME_CASE)


def slow_defaults(timed: pd.DataFrame, threshold: float) -> pd.DataFrame:
    """Of `against_default`: the best row of each case whose default is `slower` by more than the threshold."""
    best = timed.sort_values("time_us").drop_duplicates(["suite", "default_id"])
    best = best.assign(slower=best["default_us"] / best["time_us"] - 1)
    return best[best["slower"] > threshold].sort_values("slower", ascending=False)
