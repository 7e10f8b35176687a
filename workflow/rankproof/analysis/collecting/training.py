"""Training runs: the verdict on each, from its ranks' own records, and the two tables."""

from collections import Counter, defaultdict
from collections.abc import Iterator, Mapping
from typing import TYPE_CHECKING, Any

import numpy as np
import pandas as pd

from rankproof.analysis.rows import Row
from rankproof.analysis.tables import CURVES, TRAINING, make_table
from rankproof.model.common.hashing import hash_value
from rankproof.model.status import Status
from rankproof.model.stored.records import Record
from rankproof.model.work import Training

if TYPE_CHECKING:
    from rankproof.evidence.task_results import Evidence

# float32 rounding stays below 1e-6 on a few ranks, and one rank lost among n is about 1/n or more. The limit cannot
# fall with n, since rounding grows: a sum of 16,384 like terms can be off by more than one of them.
TOLERANCE = 1e-4
MOST_RANKS_TOLD_APART = 4096  # among which a lost one is still more than twice the tolerance

_SETUP = ("name", "backend", "soc", "mpi", "environment")


def training_tables(runs: list["Evidence"]) -> tuple[pd.DataFrame, pd.DataFrame]:
    """TRAINING and CURVES."""
    rows = [_row(run) for run in runs]
    _rank_trials(rows)
    _relate_to_one_rank(rows)
    points = [point for row in rows for point in _curves(row["run_id"], row.pop("history", []))]
    return make_table(TRAINING, rows), make_table(CURVES, points)


def _row(run: "Evidence") -> Row:
    launch, result = run.launch, run.tasks["training"]
    assert isinstance(launch.work, Training)
    settings = launch.work.settings
    row: Row = {
        "name": launch.suite,
        "backend": "host" if launch.backend == "rankproof" else launch.backend,
        "ranks": launch.ranks,
        "trial": settings["trial"],
        "soc": launch.soc,
        "mpi": launch.mpi,
        "environment": launch.environment,
        "nodes": launch.placement.nodes,
    }
    row |= {
        "run_id": hash_value(row),
        "status": result.status,
        "reason": result.reason,
        "oversubscribed": run.oversubscribed,
        "injected": launch.inject.fault if launch.inject else "",
        "log": run.log,
    }
    if result.status != Status.PASS:
        return row
    ranks = [result.ranks[rank] for rank in range(launch.ranks)]
    first = ranks[0]
    row |= first["test"] | {"epochs_run": len(first["epochs"]), "history": first["history"]}
    if not (problem := next(_faults(ranks), "")):
        row |= _speed(ranks) | {"merit": first["best_merit"]}
        problem = "; ".join(_missed_floors(first["test"], settings["floor"]))
    return row | {"status": Status.FAIL, "reason": problem} if problem else row


def _faults(ranks: list[Record]) -> Iterator[str]:
    """In the order in which they happened, since the first is the cause of the rest."""
    losses = {line["epoch"]: line["loss"] for line in ranks[0]["history"] if "loss" in line}
    for epoch, entries in enumerate(zip(*(rank["epochs"] for rank in ranks), strict=False), 1):
        for checks in zip(*(entry["checks"] for entry in entries), strict=True):
            yield from _step_faults(f"at step {checks[0]['step']} of epoch {epoch}", checks)
        if odd := _minority([entry["weights"] for entry in entries]):
            yield f"after epoch {epoch}, the weights on {_name(odd)} are not bit-identical to the others'"
        if losses[epoch] is None:
            yield f"the loss of epoch {epoch} is not finite; if it is so on one rank too, lower lr"
        sent = sum(entry["sent"] for entry in entries)
        if odd := [rank for rank, entry in enumerate(entries) if entry["received"] != sent]:
            yield f"after epoch {epoch}, all_gather gave {_name(odd)} other rankings than were sent"
    if odd := _minority([(len(rank["epochs"]), rank["test"]) for rank in ranks]):
        yield f"{_name(odd)} ended on another epoch or with other test metrics than the rest"


def _step_faults(when: str, checks: tuple[Record, ...]) -> Iterator[str]:
    expected, parts = checks[0]["one_rank_loss"], [check["loss_part"] for check in checks]
    if expected is None:
        yield f"{when}, the loss is not finite, even with no collective; lower lr"
    errors = [np.inf if check["gradient_error"] is None else check["gradient_error"] for check in checks]
    if odd := [rank for rank, error in enumerate(errors) if error > TOLERANCE]:
        where = "every rank" if len(odd) == len(checks) else _name(odd)
        yield f"{when}, the gradient on {where} is off the one-rank run's by {max(errors):.2g} (limit {TOLERANCE:g})"
    if expected is not None:
        loss = np.inf if None in parts else sum(parts)
        if abs(loss - expected) > TOLERANCE * expected:
            yield f"{when}, the ranks' losses add up to {loss:.6g}, and the one-rank run's is {expected:.6g}"


def _minority(values: list[Any]) -> list[int]:
    """The ranks that differ from the commonest value; rank 0's wins a draw."""
    [(usual, _)] = Counter(map(repr, values)).most_common(1)
    return [rank for rank, value in enumerate(values) if repr(value) != usual]


def _name(ranks: list[int]) -> str:
    more = f" and {len(ranks) - 8} more" if len(ranks) > 8 else ""
    return f"{'ranks' if len(ranks) > 1 else 'rank'} {', '.join(map(str, ranks[:8]))}{more}"


def _missed_floors(metrics: Mapping[str, float], floors: Mapping[str, float]) -> Iterator[str]:
    for metric, limit in floors.items():
        ceiling = metric in ("mr", "mr_type")
        if metrics[metric] > limit if ceiling else metrics[metric] < limit:
            side = "over the limit" if ceiling else "under the floor"
            yield f"test {metric} is {metrics[metric]:.4f}, {side} of {limit:g}"


def _speed(ranks: list[Record]) -> Row:
    """Medians over the epochs, so that warming up does not count."""
    seconds, communicating = (
        np.array([[entry[name] for entry in rank["epochs"]] for rank in ranks])
        for name in ("seconds", "communicating_s")
    )
    return {
        "triples_per_s": ranks[0]["triples"] / np.median(seconds.max(axis=0)),
        "communication_share": np.median(communicating.sum(axis=0) / seconds.sum(axis=0)),
    }


def _rank_trials(rows: list[Row]) -> None:
    """By the best validation score: the test set takes no part in the choice."""
    sweeps = defaultdict(list)
    for row in rows:
        if row["trial"] and row.get("merit") is not None:
            sweeps[tuple(row[name] for name in (*_SETUP, "ranks", "nodes"))].append(row)
    for trials in sweeps.values():
        for place, row in enumerate(sorted(trials, key=lambda row: -row["merit"]), 1):
            row["trial_rank"] = place


def _relate_to_one_rank(rows: list[Row]) -> None:
    timed = [(tuple(row[name] for name in (*_SETUP, "trial")), row) for row in rows if "triples_per_s" in row]
    alone = {key: row["triples_per_s"] for key, row in timed if row["ranks"] == 1}
    for key, row in timed:
        if key in alone:
            row["scaling_efficiency"] = row["triples_per_s"] / (row["ranks"] * alone[key])


def _curves(run_id: str, history: list[Record]) -> Iterator[Row]:
    for line in history:
        for name, value in line.items():
            if name == "loss" or name.startswith("valid/"):
                yield {"run_id": run_id, "epoch": line["epoch"], "metric": name.removeprefix("valid/"), "value": value}
