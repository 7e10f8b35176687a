"""Which case of the baseline stands against which case of the new run."""

from dataclasses import fields, replace

import numpy as np
import pandas as pd

from rankproof.analysis import tables
from rankproof.analysis.importing.cases import AXES as PRINTED_AXES
from rankproof.analysis.importing.repeats import fold_runs
from rankproof.analysis.results import Results, timing_is_off
from rankproof.analysis.rows import Positions
from rankproof.model.axes import CALL_AXES
from rankproof.model.calls.collectives import EVERY_COLLECTIVE
from rankproof.model.case import Case

_AXES = ["bytes", *(field.name for field in fields(Case) if field.name != "count")]
_NEVER_PRINTED = ["soc", "mpi", "environment", "buffers", "data", "pacing", "thread_level", "communicator"]
_USUAL_UNLESS_STATED = [each.name for each in CALL_AXES if each.default and each.name not in _NEVER_PRINTED]
_NOT_ALWAYS_PRINTED = ["dtype", "op", "root", "nodes"]
_ONLY_MOVE_BYTES = [name for name, collective in EVERY_COLLECTIVE.items() if not collective.reduces]


def subjects(results: Results) -> Results:
    """What is compared: cases, then training runs in their shape. Imported runs of one case are its repeats."""
    cases, samples = results.cases, results.samples
    cases = cases.assign(time_us=cases["time_us"].mask(timing_is_off(results)))
    if results.manifest["source"] == "import":
        # Without a collective or a rank count, there is no telling that two files ran the same thing.
        apart = cases["suite"].where((cases["collective"] == "") | cases["ranks"].isna(), "")
        cases, samples = fold_runs(cases.assign(apart=apart), samples, [*PRINTED_AXES, "pacing", "apart"])
    if not results.training.empty:
        cases = pd.concat([cases, training_as_cases(results.training)])
    return replace(results, cases=cases.reset_index(drop=True), samples=samples)


def training_as_cases(training: pd.DataFrame) -> pd.DataFrame:
    runs = training.rename(columns={"run_id": "case_id", "name": "suite", "trial": "algorithm"})
    return tables.make_table(tables.CASES, runs.assign(collective="training"))


def pair_cases(old: Results, new: Results, *, across_socs: bool) -> tuple[pd.DataFrame, pd.DataFrame]:
    """Both sides, row against row, with an empty row where one lacks a case."""
    # A case keeps its id when its suite is renamed, but not when it moves to another SoC.
    matches = [["suite", "case_id"], ["case_id"]]
    if across_socs:
        matches.append([axis for axis in _AXES if axis != "soc"])
    # With another pacing it is the same call, so it is not missing; only its times cannot be compared.
    matches.append([axis for axis in _AXES if axis != "pacing" and not (axis == "soc" and across_socs)])
    partners = np.full(len(new.cases), -1)
    for keys in matches:
        if (partners >= 0).all():
            break
        left = _queue(old.cases.drop(partners[partners >= 0]), keys)
        pairs = _queue(new.cases[partners < 0], keys).merge(left, on=[*keys, "turn"], suffixes=("_new", "_old"))
        partners[pairs["row_new"]] = pairs["row_old"]
    if "import" in (old.manifest["source"], new.manifest["source"]):
        new_rows, old_rows = _nearest(old.cases, new.cases[partners < 0])
        partners[new_rows] = old_rows
    gone = np.setdiff1d(old.cases.index, partners)
    rows = np.r_[partners, gone], np.r_[new.cases.index, np.full(len(gone), -1)]
    before, now = (
        tables.make_table(tables.CASES, side.cases.reindex(chosen).reset_index(drop=True))
        for side, chosen in zip((old, new), rows, strict=True)
    )
    return before, now


def _queue(side: pd.DataFrame, keys: list[str]) -> pd.DataFrame:
    """Where several suites hold one case, those without a planted fault pair first."""
    side = side.sort_values("injected", kind="stable")
    return side[keys].assign(row=side.index, turn=side.groupby(keys, dropna=False).cumcount())


def _nearest(old: pd.DataFrame, new: pd.DataFrame) -> tuple[Positions, Positions]:
    """Each new case with the old one that is most like it, among those that differ in nothing both sides state."""
    stated = [axis for axis in _AXES if axis not in (*_NEVER_PRINTED, *_NOT_ALWAYS_PRINTED)]
    left, right = (
        side.loc[(side["collective"] != "") & side["bytes"].notna(), _AXES]
        .replace({axis: {"": getattr(Case, axis)} for axis in _USUAL_UNLESS_STATED})
        .reset_index(names="row")
        for side in (old, new)
    )
    pairs = right.merge(left, on=stated, suffixes=("_new", "_old"))
    possible, likeness = pd.Series(True, index=pairs.index), pd.Series(0, index=pairs.index)
    for axis in _NOT_ALWAYS_PRINTED:
        before, now = (pairs[f"{axis}_{side}"].astype("string").fillna("") for side in ("old", "new"))
        immaterial = pairs["collective"].isin(_ONLY_MOVE_BYTES) & (axis == "dtype")
        possible &= (before == now) | (before == "") | (now == "") | immaterial
        likeness += before == now
    # A row takes a partner of another pacing only where it has none of its own.
    paced_alike = possible & (pairs["pacing_old"] == pairs["pacing_new"])
    has_own = [paced_alike.groupby(pairs[side]).transform("any") for side in ("row_old", "row_new")]
    possible &= paced_alike | ~(has_own[0] | has_own[1])
    best = pairs.assign(likeness=likeness)[possible].sort_values("likeness", ascending=False, kind="stable")
    best = best.drop_duplicates("row_new")
    return best["row_new"].to_numpy(np.intp), best["row_old"].to_numpy(np.intp)
