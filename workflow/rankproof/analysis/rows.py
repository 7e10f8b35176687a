"""Quick ways through a table's rows, for tables too long to visit with pandas one row or group at a time."""

from collections.abc import Callable, Sequence
from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import NDArray

Positions = NDArray[np.intp]
Row = dict[str, Any]


def cells(column: pd.Series) -> list[Any]:
    """Plain Python values, with None for what is unknown."""
    values: list[Any] = np.where(column.isna(), np.array(None), column.to_numpy(dtype=object)).tolist()
    return values


def records(table: pd.DataFrame) -> list[Row]:
    names = list(table.columns)
    return [dict(zip(names, row, strict=True)) for row in zip(*(cells(table[name]) for name in names), strict=True)]


def positions_by(table: pd.DataFrame, columns: Sequence[str]) -> list[Positions]:
    """The positions of the rows that agree in these columns, in order of first appearance."""
    if table.empty:
        return []
    numbers = _number(table, columns)
    order = np.argsort(numbers, kind="stable")
    return np.split(order, np.flatnonzero(np.diff(numbers[order])) + 1)


def label_rows(table: pd.DataFrame, columns: Sequence[str], label: Callable[[Row], str]) -> pd.Series:
    """A label for every row, worked out once for each combination of these columns."""
    numbers = _number(table, columns)
    firsts = np.unique(numbers, return_index=True)[1]
    labels = np.array([label(row) for row in records(table[list(columns)].iloc[firsts])], dtype=object)
    return pd.Series(labels[numbers], index=table.index, dtype=object)


def _number(table: pd.DataFrame, columns: Sequence[str]) -> Positions:
    return np.asarray(table.groupby(list(columns), sort=False, dropna=False).ngroup(), np.intp)
