"""Two sets of results, case by case."""

from dataclasses import replace

import numpy as np
import pandas as pd

from rankproof.analysis import tables
from rankproof.analysis.comparing.noise import Floats
from rankproof.analysis.comparing.pairs import pair_cases, subjects
from rankproof.analysis.comparing.setups import differences, require_same_hardware
from rankproof.analysis.comparing.speed import judge_speeds
from rankproof.analysis.results import Baseline, Results
from rankproof.analysis.rows import records
from rankproof.model.status import FAILING, Outcome, Status

__all__ = ["DEFAULT_THRESHOLD", "compare", "require_same_hardware"]

DEFAULT_THRESHOLD = 0.05

_KEY = ["suite", "case_id"]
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
    old_side, new_side = subjects(old), subjects(new)
    before, now = pair_cases(old_side, new_side, across_socs=allow_other_hardware)
    table = pd.concat([now[now["status"] != ""], before[now["status"] == ""]]).sort_index()
    table = table.assign(
        old_status=before["status"],
        new_status=now["status"],
        old_time_us=before["time_us"],
        new_time_us=now["time_us"],
        **_judge_statuses(before, now, bool(new.manifest["config"].get("allow_unchecked"))),
    )
    if (timed := table["outcome"] == _TIMED).any():
        speeds = judge_speeds(now[timed], _times(before[timed], old_side), _times(now[timed], new_side), threshold)
        other_timer = (before["timer"] != now["timer"])[timed]
        caveat = "timers differ: " + before["timer"] + " in the baseline, " + now["timer"] + " now"
        speeds["reason"] = speeds["reason"].mask(other_timer, (speeds["reason"] + "; " + caveat).str.lstrip("; "))
        judged = table[timed].assign(**{name: speeds[name] for name in speeds.columns})
        table = pd.concat([table[~timed], judged]).sort_index()
    manifest = new.manifest.copy()
    manifest["baseline"] = Baseline(
        folder=old_folder, created=old.manifest["created"], differences=differences(old.manifest, new.manifest)
    )
    return replace(new, manifest=manifest, comparison=tables.make_table(tables.COMPARISON, table))


def _judge_statuses(old: pd.DataFrame, new: pd.DataFrame, allow_unchecked: bool) -> dict[str, np.ndarray]:
    failed, fails = old["status"].isin(FAILING), new["status"].isin(FAILING)
    ran, runs = ~old["status"].isin(["", Status.SKIP]), ~new["status"].isin(["", Status.SKIP])
    absent = new["status"] == ""
    made_whole = _made_whole(old[failed & absent], new[runs]).reindex(old.index, fill_value=False)
    check_lost = (old["status"] == Status.PASS) & (new["status"] == Status.UNCHECKED) & (not allow_unchecked)
    rules = [
        (fails & failed, Outcome.STILL_FAILING, new["reason"]),
        (fails, Outcome.NEW_FAILURE, new["reason"]),
        (made_whole | (failed & runs), Outcome.FIXED, old["reason"]),
        (ran & absent, Outcome.MISSING, "in the baseline, but not in this run"),
        (ran & ~runs, Outcome.MISSING, "ran in the baseline, but is skipped now: " + new["reason"]),
        (check_lost, Outcome.MISSING, "checked in the baseline, but not now"),
        (~runs, Outcome.UNTIMED, "ran on neither side"),
        (~ran, Outcome.ADDED, ""),
        (_is_timed(old) & _is_timed(new), _TIMED, ""),
        (
            _is_timed(old) & new["oversubscribed"],
            Outcome.INCONCLUSIVE,
            "more ranks than cores now; give each rank a core",
        ),
        (_is_timed(old), Outcome.INCONCLUSIVE, "timed in the baseline, but not now; run it with timing on"),
        (old["simulated"] | new["simulated"], Outcome.UNTIMED, "simulated"),
        (old["oversubscribed"] | new["oversubscribed"], Outcome.UNTIMED, "more ranks than cores"),
    ]
    conditions, outcomes, reasons = zip(*rules, strict=True)
    return {
        "outcome": np.select(conditions, outcomes, Outcome.UNTIMED),
        "reason": np.select(conditions, [np.asarray(reason, object) for reason in reasons], "no time to compare"),
    }


def _made_whole(failures: pd.DataFrame, ran: pd.DataFrame) -> pd.Series:
    """An idle floor, or another tool's run that broke off, has a row without a size that a sound run does not have."""
    axes = ["backend", "collective", "ranks"]
    tried = records(ran[axes].drop_duplicates())
    sizeless = failures[failures["bytes"].isna() & (failures["collective"] != "training")]
    again = [
        any(all(not failure[axis] or failure[axis] == case[axis] for axis in axes) for case in tried)
        for failure in records(sizeless[axes])
    ]
    return pd.Series(again, index=sizeless.index, dtype=bool)


def _is_timed(cases: pd.DataFrame) -> pd.Series:
    return (cases["time_us"] > 0) & ~cases["oversubscribed"] & ~cases["simulated"]


def _times(cases: pd.DataFrame, results: Results) -> Floats:
    """A row a case and a column a launch. A case without samples has its own time as its one launch."""
    samples = results.samples[results.samples["time_us"] > 0]
    # Imported runs are numbered across all files, which would leave most cells empty.
    samples = samples.assign(launch=samples.groupby(_KEY)["repeat"].rank(method="dense"))
    launches = samples.groupby([*_KEY, "launch"])["time_us"].median().unstack()
    times = launches.reindex(pd.MultiIndex.from_frame(cases[_KEY])).to_numpy(float)
    return np.column_stack([times, np.where(np.isnan(times).all(axis=1), cases["time_us"], np.nan)])
