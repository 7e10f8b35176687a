"""The record files of all an attempt's ranks: their histories, and their `leave` records as columns."""

from collections.abc import Callable
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

import msgspec
import numpy as np
from numpy.typing import NDArray

from rankproof.analysis import tables
from rankproof.evidence.rank_history import RankHistory, read_history_as
from rankproof.model.launch import Launch
from rankproof.model.status import SEVERITY, Status

# Unknown is NaN in a column of numbers, and None in any other. A column with nothing known is left out.
Columns = dict[str, NDArray[Any]]

STATUSES = list(Status)  # the column `status` holds a place in this

_NOT_IN_A_RECORD = ("case_id", "suite", "rank", "host", "status")
_FIELDS: dict[str, Any] = {
    **{
        name: str if kind == tables.TEXT else float
        for name, kind in tables.RANKS.items()
        if name not in _NOT_IN_A_RECORD
    },
    **{"cause": str, "digest": str, "inexact_digest": str, "failures": float, "worst_error": float},
    **{"other_causes": tuple[str, ...], "failed": tuple[int, ...]},
}
# Millions of records are read, and this takes half the time of a dictionary for each.
_Leave = msgspec.defstruct(
    "_Leave", [(name, kind | None, None) for name, kind in (_FIELDS | {"status": str}).items()], gc=False
)
_decode_leave: Callable[[bytes], Any] = msgspec.json.Decoder(_Leave).decode
_PLACES = {"task": np.int32, "rank": np.int32, "status": np.int8}


@dataclass
class Leaves:
    """A row for each record that has a status, rank after rank. Its `task` is a place in the launch's."""

    histories: list[RankHistory] = field(default_factory=list)
    columns: Columns = field(default_factory=dict)
    firsts: dict[tuple[int, int], bytes] = field(default_factory=dict)  # the whole line, by task and status


def read_leaves(launch: Launch, attempt: Path) -> Leaves:
    tasks, end = launch.task_ids, 0
    most = launch.ranks * len(tasks)  # pages that no row reaches take no memory
    whole = Leaves(columns={name: np.empty(most, kind) for name, kind in _PLACES.items()})
    shared: dict[Any, Any] = {}  # equal texts become one object, since most ranks say the same
    for rank in range(launch.ranks):
        history, leaves = read_history_as(attempt, rank, tasks, lambda line: (_decode_leave(line), line))
        whole.histories.append(history)
        places, statuses, rows = [], [], []
        for task, (leave, line) in enumerate(leaves):
            if (status := SEVERITY.get(leave.status)) is not None:  # a rank outside the case's group has none
                whole.firsts.setdefault((task, status), line)
                places.append(task)
                statuses.append(status)
                rows.append(msgspec.structs.astuple(leave))
        own = _columns(rows, shared)
        start, end = end, end + len(rows)
        for name in own.keys() - whole.columns.keys():
            whole.columns[name] = np.empty(most, own[name].dtype)
            whole.columns[name][:start] = None
        own |= {"task": places, "rank": rank, "status": statuses}
        for name, column in whole.columns.items():
            column[start:end] = own.get(name)
    whole.columns = {name: column[:end] for name, column in whole.columns.items()}
    return whole


def _columns(rows: list[tuple[Any, ...]], shared: dict[Any, Any]) -> dict[str, Any]:
    columns = {}
    for (name, kind), values in zip(_FIELDS.items(), zip(*rows, strict=True), strict=False):
        if values[0] is None and values.count(None) == len(values):
            continue
        if kind is float:
            columns[name] = np.fromiter(values, float, len(values))
        else:
            columns[name] = np.fromiter(map(shared.setdefault, values, values), object, len(values))
    return columns
