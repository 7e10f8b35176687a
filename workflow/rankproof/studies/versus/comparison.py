"""The comparison of a run's two sides: statuses as against a baseline, and speeds from the paired times."""

import math
from dataclasses import replace
from statistics import median

import pandas as pd

from rankproof.analysis import tables
from rankproof.analysis.comparing.compare import compare
from rankproof.analysis.results import Manifest, Results
from rankproof.analysis.results import Versus as VersusNote
from rankproof.analysis.rows import Row, records
from rankproof.model.axes import AXES
from rankproof.model.common.phrases import counted
from rankproof.model.plan import RUNS, Plan
from rankproof.model.status import Doubt, Outcome
from rankproof.model.study import Sides
from rankproof.studies.versus.paired_times import Change, PairedTimes
from rankproof.studies.versus.study import Versus

_BY_SPEED = (Outcome.SAME, Outcome.REGRESSED, Outcome.IMPROVED, Outcome.INCONCLUSIVE)


def compare_sides(results: Results, plan: Plan, measured: list[tuple[Versus, PairedTimes]]) -> Results:
    assert plan.sides
    old, new = (_side(results, plan, plan.sides, value) for value in plan.sides[1:])
    old = _with_the_ids_of(new, old, plan.sides.axis)
    asked = plan.config["versus"]
    compared = compare(old, new, old_folder="", threshold=plan.config["threshold"])

    rows = {(row["suite"], row["case_id"]): row for row in records(compared.comparison)}
    for study, times in measured:
        for case_id in study.new.task_ids:
            row = rows[study.new.suite, case_id]
            if row["outcome"] in _BY_SPEED:
                row |= _speed(study, times.changes[case_id], times.dropped.get(case_id, ""))
    obstacles = [times.why_not_resident for _, times in measured if times.why_not_resident]
    manifest = results.manifest.copy()
    manifest["versus"] = VersusNote(
        old=asked["old"],
        new=asked["new"],
        axis=plan.sides.axis,
        resident=not obstacles,
        why_not_resident=obstacles[0] if obstacles else "",
        launches=sum(times.pairs for _, times in measured),
        seconds=round(sum(times.seconds for _, times in measured), 1),
        differences=compared.manifest["baseline"]["differences"],
    )
    return replace(results, manifest=manifest, comparison=tables.make_table(tables.COMPARISON, rows.values()))


def _side(results: Results, plan: Plan, sides: Sides, value: str) -> Results:
    """One side's cases, of the suites and backends that ran on both, as if they were a run of their own."""
    cases = results.cases
    on_each = cases[sides.axis].eq(sides.old), cases[sides.axis].eq(sides.new)
    old_ran, new_ran = (chosen.groupby([cases["suite"], cases["backend"]]).transform("any") for chosen in on_each)
    own = cases[old_ran & new_ran & cases[sides.axis].eq(value)]
    return Results(_manifest_of(results.manifest, plan, sides, value), own, samples=results.samples)


def _manifest_of(whole: Manifest, plan: Plan, sides: Sides, value: str) -> Manifest:
    folders = {f"{RUNS}/{launch.folder}" for launch in plan.launches if getattr(launch, sides.axis) == value}
    manifest = whole.copy()
    for note in (note for note in whole["launches"] if note["folder"] in folders):
        manifest["environment"] = manifest["environment"] | note.get("environment", {})
    manifest["loadouts"] = [note for note in whole.get("loadouts", ()) if note[sides.axis] == value]
    if sides.axis == "mpi":
        own = (library for library in whole["libraries"] if library["mpi"] == value and library["backend"] == "mpi")
        manifest["libraries"] = [{**library, "mpi": ""} for library in own]
    return manifest


def _with_the_ids_of(new: Results, old: Results, axis: str) -> Results:
    """The old side, with each case under the id of the new case that differs from it in that axis alone."""
    same = ["suite", "backend", "collective", "bytes", *(name for name in AXES if name != axis)]

    def keys(cases: pd.DataFrame) -> pd.DataFrame:
        return cases[[*same, "case_id"]].assign(turn=cases.groupby(same, dropna=False).cumcount())

    pairs = keys(old.cases).merge(keys(new.cases), on=[*same, "turn"], suffixes=("", "_new"))
    ids = dict(zip(pairs["case_id"], pairs["case_id_new"], strict=True))
    samples = old.samples[old.samples["case_id"].isin(ids)]
    cases, samples = (
        table.assign(case_id=table["case_id"].map(ids).fillna(table["case_id"])) for table in (old.cases, samples)
    )
    return replace(old, cases=cases, samples=samples)


def _speed(study: Versus, change: Change, why_dropped: str) -> Row:
    row: Row = dict.fromkeys(("change", "change_low", "change_high", "repeats_needed", "reason", "doubt"))
    row["outcome"] = outcome = change.outcome(study, out_of_time=True)
    if not change.ratios:
        return row | {"doubt": Doubt.NOISE, "reason": why_dropped or "the two sides were not timed in turn"}
    old_us, (low, high) = median(change.old_times_us), change.interval
    row |= {"old_time_us": old_us, "new_time_us": old_us * math.exp(change.estimate)}
    row["change"] = math.expm1(change.estimate)
    if math.isfinite(high):
        row |= {"change_low": math.expm1(low), "change_high": math.expm1(high)}
    if outcome in (Outcome.REGRESSED, Outcome.IMPROVED):
        row["reason"] = f"the time changed by {row['change']:+.1%}"
    elif outcome == Outcome.INCONCLUSIVE:
        looks_slower = row["change"] > study.threshold and low > 0
        row["doubt"] = Doubt.LOOKS_SLOWER if looks_slower else Doubt.NOISE
        tried = counted(len(change.ratios), "pair")
        advice = "raise `time` in `versus`, or the threshold"
        if low > 0 or high < 0:  # clear on its own, but not as the most extreme of many cases
            advice = f"it looks {'slower' if low > 0 else 'faster'}; {advice}"
        row["reason"] = why_dropped or f"not decided by {tried} of launches: {advice}"
    return row
