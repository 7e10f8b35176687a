"""A table as a CSV file, and back."""

import re
from collections.abc import Collection, Iterator
from itertools import groupby, repeat
from pathlib import Path
from typing import Any

import numpy as np
import orjson
import pandas as pd
from numpy.typing import NDArray

from rankproof.analysis.tables import TEXT, make_table
from rankproof.model.errors import UsageError

_CHUNK_ROWS = 16_384
_NEEDS_QUOTES = re.compile('[",\r\n]')

# A spreadsheet runs a cell that starts so. A leading quote stops that, and is itself quoted so as to be undone.
_FORMULA = re.compile(r"(?=\s*[=+\-@]|['\t\r])(?!-\d+(?:\.\d+)?(?:e[+-]?\d+)?$)")

# Of a column in some rows: the one text that all have, a text for each, or numbers that JSON spells as Python does.
_Cells = str | list[str] | NDArray[Any]


def write_table(table: pd.DataFrame, columns: dict[str, str], path: Path) -> None:
    """The same bytes as `to_csv`, which would take longer than all the rest of a large collection."""
    arrays = [(table[name].array, columns.get(name) == TEXT) for name in table.columns] if len(table) else []
    with path.open("w", encoding="utf-8", newline="") as file:
        file.write(",".join(table.columns) + "\r\n")
        for start in range(0, len(table), _CHUNK_ROWS):
            cells = [_cells(array[start : start + _CHUNK_ROWS], is_text) for array, is_text in arrays]
            rows = zip(*_joined(cells, min(_CHUNK_ROWS, len(table) - start)), strict=True)
            file.write("\r\n".join(map(",".join, rows)) + "\r\n")


def _cells(array: Any, is_text: bool) -> _Cells:
    if array.dtype.kind in "if":
        unknown = array.isna()
        if unknown.all():
            return ""
        if not unknown.any() and _is_plain(numbers := array.to_numpy(array.dtype.type)):
            return numbers
    elif is_text and (values := np.asarray(array).tolist()).count(values[0]) == len(values):
        array = array[:1]
    places, distinct = array.factorize()
    texts = list(map(str, distinct.tolist()))
    if is_text:
        texts = ["'" + text if _FORMULA.match(text) else text for text in texts]
    texts = ['"' + text.replace('"', '""') + '"' if _NEEDS_QUOTES.search(text) else text for text in texts]
    fields: list[str] = np.array([*texts, ""], dtype=object)[places].tolist()  # an unknown value's place is -1
    return fields[0] if len(fields) == 1 else fields


def _is_plain(numbers: NDArray[Any]) -> bool:
    """Whether none is written with an exponent."""
    sizes = np.abs(numbers)
    return numbers.dtype.kind == "i" or bool(((sizes == 0) | ((sizes >= 1e-4) & (sizes < 1e16))).all())


def _joined(cells: list[_Cells], length: int) -> Iterator[Any]:
    """Neighbours of one kind are spelt together: the time goes into making and joining small strings."""
    for kind, alike in groupby(cells, lambda each: each.dtype.kind if isinstance(each, np.ndarray) else type(each)):
        run: list[Any] = list(alike)
        if kind is str:
            yield repeat(",".join(run), length)
        elif kind is list:
            yield from run
        else:
            yield orjson.dumps(np.column_stack(run), option=orjson.OPT_SERIALIZE_NUMPY)[2:-2].decode().split("],[")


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
