"""The rows of ranks.csv, put together a column at a time: there is no room for a second copy of millions."""

from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from rankproof.analysis import tables
from rankproof.analysis.collecting.leaves import STATUSES, Columns
from rankproof.analysis.rows import Row
from rankproof.model.case import Case
from rankproof.model.status import Status

# The row of a rank that is not to blame, by the status of its case.
_BYSTANDERS = {
    Status.HANG: (Status.HANG, "was waiting for the others"),
    Status.CRASH: (Status.NOT_RUN, "could not finish without the others"),
    Status.FAIL: (Status.PASS, ""),
}


class Texts(NamedTuple):
    """For each row, the place of its own among a few."""

    few: Sequence[str] | NDArray[np.object_]
    places: NDArray[Any]


class Part(NamedTuple):
    """Some rows. The cells of a column are an array of numbers, or Texts."""

    length: int
    cells: dict[str, Any]


def spoken_part(
    columns: Columns, suite: str, tasks: tuple[str, ...], hosts: NDArray[np.object_], shown: NDArray[np.bool_]
) -> Part:
    """The `leave` records of the tasks that are `shown`. It empties `columns`."""
    kept = shown[columns["task"]]
    rows, length = slice(None) if kept.all() else kept, int(kept.sum())
    cells: dict[str, Any] = {"suite": _same(suite, length), "case_id": Texts(tasks, columns["task"][rows])}
    for name in (name for name in tables.RANKS if name in columns):
        values = columns.pop(name)[rows]
        cells[name] = _texts(values) if values.dtype == object else values
    cells |= {"host": Texts(hosts, cells["rank"]), "status": Texts(STATUSES, cells["status"])}
    columns.clear()
    return Part(length, cells)


def unspoken_part(case: Case, row: Row) -> Part:
    """For a case whose outcome is not in the ranks' `leave` records."""
    blamed, details = row.get("blamed", []), row.get("details", {})
    ranks = np.union1d(case.group, blamed).astype(int) if case.group else np.arange(case.ranks)
    cells = {"case_id": _same(case.case_id, len(ranks)), "suite": _same(row["suite"], len(ranks)), "rank": ranks}
    is_bystander = np.isin(ranks, blamed, invert=True) if blamed else np.zeros(len(ranks), bool)
    of_bystander = _BYSTANDERS[row["status"]] if blamed else ("", "")
    for name, other in zip(("status", "reason"), of_bystander, strict=True):
        cells[name] = Texts([row[name], other], is_bystander.view(np.int8))
    if "hosts" in row:
        cells["host"] = Texts(row["hosts"], ranks)
    if details:
        cells["detail"] = _texts(np.array([details.get(rank) for rank in ranks.tolist()], object))
    return Part(len(ranks), cells)


def _same(text: str, length: int) -> Texts:
    return Texts([text], np.broadcast_to(np.int8(0), length))


def _texts(values: NDArray[np.object_]) -> Texts:
    places, distinct = pd.factorize(values)
    return Texts(["", *distinct], places + 1)  # the place of None is -1


def rank_table(parts: list[Part]) -> pd.DataFrame:
    """It empties the parts."""
    ends = np.cumsum([0, *(part.length for part in parts)]).tolist()
    columns = {}
    for name, kind in tables.RANKS.items():
        spans = zip(parts, map(slice, ends, ends[1:]), strict=True)
        given = [(span, part.cells.pop(name)) for part, span in spans if name in part.cells]
        columns[name] = _text_column(given, ends[-1]) if kind == tables.TEXT else _number_column(given, ends[-1], kind)
    return pd.DataFrame(columns, copy=False)


def _text_column(given: list[tuple[slice, Texts]], length: int) -> Any:
    """pandas looks at each text that it is given, so it is given only the few."""
    texts, places = [""], np.zeros(length, np.intp)
    for span, (few, own) in given:
        places[span] = own
        places[span] += len(texts)
        texts += map(str, few)
    return pd.Series(texts, dtype=tables.TEXT).array.take(places)


def _number_column(given: list[tuple[slice, NDArray[Any]]], length: int, kind: str) -> Any:
    """Zeros that are never written take no memory, and most columns of whole numbers are empty."""
    if kind == tables.REAL:
        reals = np.full(length, np.nan)
        for span, values in given:
            reals[span] = values
        return reals
    numbers, unknown = np.zeros(length, np.int64), np.ones(length, bool)
    for span, values in given:
        unknown[span] = np.isnan(values)
        np.copyto(numbers[span], values, casting="unsafe", where=~unknown[span])
    return pd.arrays.IntegerArray(numbers, unknown)
