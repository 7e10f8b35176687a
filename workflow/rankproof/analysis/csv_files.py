"""A table as a CSV file, and back."""

import re
from collections.abc import Collection, Iterator
from itertools import groupby
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
import orjson
import pandas as pd
from numpy.typing import NDArray

from rankproof.analysis.tables import TEXT, make_table
from rankproof.model.errors import UsageError

_CHUNK_ROWS = 16_384
_STEADY, _STEADY_ROWS = "steady", 16  # of a column that changes at most once in so many rows
_NEEDS_QUOTES = re.compile('[",\r\n]')

# A spreadsheet runs a cell that starts so. A leading quote stops that, and is itself quoted so as to be undone.
_FORMULA = re.compile(r"(?=\s*[=+\-@]|['\t\r])(?!-\d+(?:\.\d+)?(?:e[+-]?\d+)?$)")


class _Cells(NamedTuple):
    """A column's, in some rows."""

    values: NDArray[Any]
    unknown: NDArray[np.bool_]  # of numbers
    is_text: bool

    def of_rows(self, rows: NDArray[np.intp]) -> "_Cells":
        return _Cells(self.values[rows], self.unknown[rows], self.is_text)

    def changes(self) -> NDArray[np.bool_]:
        """For each row but the first, whether it differs from the one before."""
        changes: NDArray[np.bool_] = (self.values[1:] != self.values[:-1]) | (self.unknown[1:] != self.unknown[:-1])
        return changes

    def are_as_in_json(self) -> bool:
        """Whether all are numbers that Python writes with no exponent."""
        if self.values.dtype.kind not in "if" or self.unknown.any():
            return False
        sizes = np.abs(self.values)
        return bool(((sizes == 0) | ((sizes >= 1e-4) & (sizes < 1e16))).all())

    def fields(self) -> list[str]:
        places, distinct = pd.factorize(self.values)
        texts = list(map(str, distinct.tolist()))
        if self.is_text:
            texts = ["'" + text if _FORMULA.match(text) else text for text in texts]
        if self.values.dtype == object:
            texts = ['"' + text.replace('"', '""') + '"' if _NEEDS_QUOTES.search(text) else text for text in texts]
        fields: list[str] = np.array([*texts, ""], dtype=object)[np.where(self.unknown, -1, places)].tolist()
        return fields


def write_table(table: pd.DataFrame, columns: dict[str, str], path: Path) -> None:
    """The same bytes as `to_csv`, which would take longer than all the rest of a large collection."""
    arrays = [(table[name].array, columns.get(name) == TEXT) for name in table.columns] if len(table) else []
    with path.open("w", encoding="utf-8", newline="") as file:
        file.write(",".join(table.columns) + "\r\n")
        for start in range(0, len(table), _CHUNK_ROWS):
            pieces = list(_pieces([_cells(array[start : start + _CHUNK_ROWS], is_text) for array, is_text in arrays]))
            in_order = [""] * (len(pieces) * len(pieces[0]))
            for place, piece in enumerate(pieces):
                in_order[place :: len(pieces)] = piece
            file.write("".join(in_order))


def _cells(array: Any, is_text: bool) -> _Cells:
    if array.dtype.kind not in "if":
        return _Cells(np.asarray(array), np.zeros(len(array), bool), is_text)
    return _Cells(array.to_numpy(array.dtype.type, na_value=0), array.isna(), is_text)


def _pieces(columns: list[_Cells]) -> Iterator[list[str]]:
    """Each has a text for every row, and a row's texts make its line.

    The time goes into making and joining small strings, so neighbouring columns are spelt together where they
    seldom change, or are numbers of one kind.
    """
    length, changes = len(columns[0].values), [cells.changes() for cells in columns]

    def kind(place: int) -> object:
        if np.count_nonzero(changes[place]) * _STEADY_ROWS <= length:
            return _STEADY
        return columns[place].values.dtype.kind if columns[place].are_as_in_json() else place

    runs = [(shared, list(places)) for shared, places in groupby(range(len(columns)), kind)]
    comma_is_due = False
    for shared, places in runs:
        run, is_last = [columns[place] for place in places], places[-1] == len(columns) - 1
        if shared == _STEADY:  # it takes in the separators on both sides
            starts = np.flatnonzero(np.append(True, np.logical_or.reduce([changes[place] for place in places])))
            before, after = "," * comma_is_due, "\r\n" if is_last else ","
            rows = zip(*(cells.of_rows(starts).fields() for cells in run), strict=True)
            texts = np.array([before + ",".join(row) + after for row in rows], object)
            yield texts.repeat(np.diff(starts, append=length)).tolist()
        else:
            if comma_is_due:
                yield [","] * length
            yield run[0].fields() if isinstance(shared, int) else _numbers(run)
            if is_last:
                yield ["\r\n"] * length
        comma_is_due = shared != _STEADY


def _numbers(run: list[_Cells]) -> list[str]:
    rows = orjson.dumps(np.column_stack([cells.values for cells in run]), option=orjson.OPT_SERIALIZE_NUMPY)
    return rows[2:-2].decode().split("],[")


def read_table(path: Path, columns: dict[str, str], only: Collection[str] = ()) -> pd.DataFrame:
    columns = {name: kind for name, kind in columns.items() if name in only or not only}
    types: Any = columns
    blanks = {name: [""] for name, kind in columns.items() if kind != TEXT}
    try:
        table = pd.read_csv(
            path,
            dtype=types,
            keep_default_na=False,
            na_values=blanks,
            usecols=columns.__contains__ if only else None,
        )
    except (OSError, ValueError, TypeError) as error:
        raise UsageError(f"{path} cannot be read: {error}") from error
    if "status" in columns and "status" not in table:
        raise UsageError(f"{path} has no status column; was it saved again by a spreadsheet?")
    table = make_table(columns, table)
    for name in (name for name, kind in columns.items() if kind == TEXT):
        if quoted := {text: text[1:] for text in table[name].unique() if text.startswith("'")}:
            table[name] = table[name].map(quoted).fillna(table[name])
    return table
