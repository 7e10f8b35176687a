"""The rows of ranks.csv, put together a column at a time: there is no room for a second copy of millions."""

from typing import Any, NamedTuple

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from rankproof.analysis import tables
from rankproof.analysis.collecting.record_columns import STATUSES, Columns
from rankproof.analysis.rows import Row
from rankproof.model.case import Case
from rankproof.model.status import Status

# The row of a rank that is not to blame, by the status of its case.
_BYSTANDERS = {
    Status.HANG: (Status.HANG, "was waiting for the others"),
    Status.CRASH: (Status.NOT_RUN, "could not finish without the others"),
    Status.FAIL: (Status.PASS, ""),
}


class Part(NamedTuple):
    """Some rows. A cell is an array with a value for each, or one text for all."""

    length: int
    cells: dict[str, Any]


def spoken_part(
    columns: Columns, suite: str, tasks: tuple[str, ...], hosts: NDArray[np.object_], shown: NDArray[np.bool_]
) -> Part:
    """The `leave` records of the tasks that are `shown`. It empties `columns`."""
    kept = shown[columns["task"]]
    rows = slice(None) if kept.all() else kept
    cells: dict[str, Any] = {"suite": suite, "case_id": np.array(tasks, object)[columns["task"][rows]]}
    cells |= {name: columns.pop(name)[rows] for name in tables.RANKS if name in columns}
    cells |= {"host": hosts[cells["rank"]], "status": np.array(list(map(str, STATUSES)), object)[cells["status"]]}
    columns.clear()
    return Part(int(kept.sum()), cells)


def unspoken_part(case: Case, row: Row) -> Part:
    """For a case whose outcome is not in the ranks' `leave` records."""
    blamed, details = row.get("blamed", []), row.get("details", {})
    ranks = np.union1d(case.group, blamed).astype(int) if case.group else np.arange(case.ranks)
    cells = {"case_id": case.case_id, "suite": row["suite"], "rank": ranks}
    cells |= {"status": str(row["status"]), "reason": row["reason"]}
    if 0 < len(blamed) < len(ranks):
        is_blamed = np.isin(ranks, blamed).astype(int)
        for name, of_bystander in zip(("status", "reason"), _BYSTANDERS[row["status"]], strict=True):
            cells[name] = np.array([str(of_bystander), cells[name]], object)[is_blamed]
    if "hosts" in row:
        cells["host"] = row["hosts"][ranks]
    if details:
        cells["detail"] = np.array([details.get(rank, "") for rank in ranks.tolist()], object)
    return Part(len(ranks), cells)


def rank_table(parts: list[Part]) -> pd.DataFrame:
    """It empties the parts."""
    index = pd.RangeIndex(sum(part.length for part in parts))
    given = [name for name in tables.RANKS if any(name in part.cells for part in parts)]
    columns = {name: _column(parts, name, len(index)) for name in given}
    return tables.make_table(tables.RANKS, pd.DataFrame(columns, index, copy=False))


def _column(parts: list[Part], name: str, length: int) -> Any:
    kind, start = tables.RANKS[name], 0
    values = np.empty(length, object if kind == tables.TEXT else float)
    for part in parts:
        values[start : start + part.length] = part.cells.pop(name, "" if kind == tables.TEXT else np.nan)
        start += part.length
    if kind == tables.WHOLE:
        unknown = np.isnan(values)
        values[unknown] = 0
        return pd.arrays.IntegerArray(values.astype(np.int64), unknown)
    return pd.Series(values, dtype=kind, copy=False)
