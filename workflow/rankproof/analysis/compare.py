"""Two sets of results, case by case."""

from dataclasses import fields, replace

import numpy as np
import pandas as pd

from rankproof.analysis import tables
from rankproof.analysis.compare_setups import differences, require_same_hardware
from rankproof.analysis.compare_speed import judge_speeds
from rankproof.analysis.noise import Floats
from rankproof.analysis.results import Baseline, Results
from rankproof.model.case import Case
from rankproof.model.status import FAILING, Status

__all__ = ["DEFAULT_THRESHOLD", "compare", "require_same_hardware"]

DEFAULT_THRESHOLD = 0.05

_KEY = ["suite", "case_id"]
_AXES_BUT_SOC = ["bytes", *(field.name for field in fields(Case) if field.name not in ("count", "soc"))]
_TIMED = "timed"  # stands for an outcome until the times are judged


def compare(
    old: Results,
    new: Results,
    *,
    old_folder: str,
    allow_other_hardware: bool = False,
    threshold: float = DEFAULT_THRESHOLD,
) -> Results:
    """`new` with its comparison against `old`. `threshold` is the smallest change in time that matters."""
    if not allow_other_hardware:
        require_same_hardware(old.manifest["hosts"], new.manifest["hosts"])
    # A case keeps its id when its suite is renamed, but not when it moves to another SoC.
    matches = [_KEY, ["case_id"], *[_AXES_BUT_SOC] * allow_other_hardware]
    before, now = _pair(_subjects(old), _subjects(new), matches)
    table = pd.concat([now[now["status"] != ""], before[now["status"] == ""]]).sort_index()
    table = table.assign(
        old_status=before["status"],
        new_status=now["status"],
        old_time_us=before["time_us"],
        new_time_us=now["time_us"],
        **_judge_statuses(before, now, bool(new.manifest["config"].get("allow_unchecked"))),
    )
    if (timed := table["outcome"] == _TIMED).any():
        speeds = judge_speeds(now[timed], _times(before[timed], old), _times(now[timed], new), threshold)
        other_timer = (before["timer"] != now["timer"])[timed]
        caveat = "timers differ: " + before["timer"] + " in the baseline, " + now["timer"] + " now"
        speeds["reason"] = speeds["reason"].mask(other_timer, (speeds["reason"] + "; " + caveat).str.lstrip("; "))
        table = pd.concat([table[~timed], table[timed].assign(**speeds.to_dict("series"))]).sort_index()  # type: ignore[arg-type]
    manifest = new.manifest.copy()
    manifest["baseline"] = Baseline(
        folder=old_folder, created=old.manifest["created"], differences=differences(old.manifest, new.manifest)
    )
    return replace(new, manifest=manifest, comparison=tables.make_table(tables.COMPARISON, table))


def _subjects(results: Results) -> pd.DataFrame:
    """Cases, then training runs in the shape of cases."""
    runs = results.training.rename(columns={"run_id": "case_id", "name": "suite", "trial": "algorithm"})
    runs = tables.make_table(tables.CASES, runs.assign(collective="training"))
    return pd.concat([results.cases, runs], ignore_index=True)


def _pair(old: pd.DataFrame, new: pd.DataFrame, matches: list[list[str]]) -> tuple[pd.DataFrame, pd.DataFrame]:
    """Both sides, row against row, with an empty row where one lacks a case. Each match pairs what is still left."""
    partners = np.full(len(new), -1)
    for keys in matches:
        left = _queue(old.drop(partners[partners >= 0]), keys)
        pairs = _queue(new[partners < 0], keys).merge(left, on=[*keys, "turn"], suffixes=("_new", "_old"))
        partners[pairs["row_new"]] = pairs["row_old"]
    gone = np.setdiff1d(old.index, partners)
    rows = np.r_[partners, gone], np.r_[new.index, np.full(len(gone), -1)]
    before, now = (
        tables.make_table(tables.CASES, side.reindex(chosen).reset_index(drop=True))
        for side, chosen in zip((old, new), rows, strict=True)
    )
    return before, now


def _queue(side: pd.DataFrame, keys: list[str]) -> pd.DataFrame:
    """Where several suites hold one case, those without a planted fault pair first."""
    side = side.sort_values("injected", kind="stable")
    return side[keys].assign(row=side.index, turn=side.groupby(keys, dropna=False).cumcount())


def _judge_statuses(old: pd.DataFrame, new: pd.DataFrame, allow_unchecked: bool) -> dict[str, np.ndarray]:
    failed, fails = old["status"].isin(FAILING), new["status"].isin(FAILING)
    ran, runs = ~old["status"].isin(["", Status.SKIP]), ~new["status"].isin(["", Status.SKIP])
    absent = new["status"] == ""
    # Another tool's run that broke off has a row without a size, and a whole run has no such row.
    rerun = old["backend"].isin(new["backend"][runs]) & old["collective"].isin(["", *new["collective"][runs]])
    made_whole = failed & absent & old["bytes"].isna() & rerun & (old["collective"] != "training")
    check_lost = (old["status"] == Status.PASS) & (new["status"] == Status.UNCHECKED) & (not allow_unchecked)
    rules = [
        (fails & failed, "STILL_FAILING", new["reason"]),
        (fails, "NEW_FAILURE", new["reason"]),
        (made_whole | (failed & runs), "FIXED", old["reason"]),
        (ran & absent, "MISSING", "in the baseline, but not in this run"),
        (ran & ~runs, "MISSING", "ran in the baseline, but is skipped now: " + new["reason"]),
        (check_lost, "MISSING", "checked in the baseline, but not now"),
        (~runs, "UNTIMED", "ran on neither side"),
        (~ran, "ADDED", ""),
        (_is_timed(old) & _is_timed(new), _TIMED, ""),
        (_is_timed(old) & new["oversubscribed"], "INCONCLUSIVE", "more ranks than cores now; give each rank a core"),
        (_is_timed(old), "INCONCLUSIVE", "timed in the baseline, but not now; run it with timing on"),
        (old["simulated"] | new["simulated"], "UNTIMED", "simulated"),
        (old["oversubscribed"] | new["oversubscribed"], "UNTIMED", "more ranks than cores"),
    ]
    conditions, outcomes, reasons = zip(*rules, strict=True)
    return {
        "outcome": np.select(conditions, outcomes, "UNTIMED"),
        "reason": np.select(conditions, [np.asarray(reason, object) for reason in reasons], "no time to compare"),
    }


def _is_timed(cases: pd.DataFrame) -> pd.Series:
    return (cases["time_us"] > 0) & ~cases["oversubscribed"] & ~cases["simulated"]


def _times(cases: pd.DataFrame, results: Results) -> Floats:
    """A row a case and a column a launch. A case without samples has its own time as its one launch."""
    samples = results.samples[results.samples["time_us"] > 0]
    launches = samples.groupby([*_KEY, "repeat"])["time_us"].median().unstack()
    times = launches.reindex(pd.MultiIndex.from_frame(cases[_KEY])).to_numpy(float)
    return np.column_stack([times, np.where(np.isnan(times).all(axis=1), cases["time_us"], np.nan)])
