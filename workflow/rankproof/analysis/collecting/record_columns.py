"""Lines of records, parsed into columns by DuckDB."""

from functools import cache
from typing import IO, Any

import duckdb
import numpy as np
from numpy.typing import NDArray

from rankproof.analysis import tables
from rankproof.model.status import Status

# Unknown is NaN in a column of numbers, and None in one of text. A column with nothing known is left out.
Columns = dict[str, NDArray[Any]]

STATUSES = list(Status)
OUTSIDE, UNKNOWN_STATUS = -1, -2  # in the place of a status
LEAVE, BEAT, OTHER = range(3)

_TYPES = {tables.TEXT: "VARCHAR", tables.WHOLE: "BIGINT", tables.REAL: "DOUBLE"}
_NOT_IN_A_RECORD = ("case_id", "suite", "rank", "host", "status")
_FIELDS = {name: _TYPES[kind] for name, kind in tables.RANKS.items() if name not in _NOT_IN_A_RECORD}
_FIELDS |= {"cause": "VARCHAR", "digest": "VARCHAR", "inexact_digest": "VARCHAR"}
_FIELDS |= {"failures": "BIGINT", "worst_error": "DOUBLE", "other_causes": "JSON", "failed": "JSON"}
_READ = _FIELDS | {"event": "VARCHAR", "task": "VARCHAR", "status": "VARCHAR", "outside": "BOOLEAN"}
_READ |= {"slowest_us": "DOUBLE", "checked_share": "DOUBLE"}  # only to see that they are finite
_QUERY = f"""
    SELECT line, hash(task) AS task, {", ".join(_FIELDS)},
        CASE event WHEN 'leave' THEN {LEAVE} WHEN 'beat' THEN {BEAT} ELSE {OTHER} END AS event,
        CASE {" ".join(f"WHEN status = '{status}' THEN {STATUSES.index(status)}" for status in reversed(STATUSES))}
            WHEN outside THEN {OUTSIDE} ELSE {UNKNOWN_STATUS} END::TINYINT AS status,
        isfinite({" + ".join(f"coalesce({name}, 0)" for name, kind in _READ.items() if kind == "DOUBLE")}) AS finite
    FROM (
        SELECT row_number() OVER () - 1 AS line, *
        FROM read_json('{{}}', format = 'newline_delimited', columns = {{}})
    )
    WHERE event IS DISTINCT FROM 'enter'
"""


def parse_lines(file: IO[bytes]) -> Columns:
    """A row for each `line` but the `enter` records. Raises ValueError for one that is not JSON.

    `task` is as in `task_hashes`, `status` is a place in STATUSES, and lists stay as their JSON.
    """
    with _database().cursor() as cursor:
        try:
            fetched: Any = cursor.execute(_QUERY.format(f"/proc/self/fd/{file.fileno()}", _READ)).fetchnumpy()
        except duckdb.InvalidInputException as error:
            raise ValueError(str(error)) from error
    if not fetched.pop("finite").all():
        raise ValueError("JSON has no NaN or infinity")
    columns = {name: fetched.pop(name) for name in ("line", "event", "task", "status")}
    return columns | {name: _unmasked(column) for name, column in fetched.items() if not np.ma.getmask(column).all()}


def task_hashes(tasks: tuple[str, ...]) -> NDArray[np.uint64]:
    """They are longer than the ids, and save making a Python string for each record."""
    with _database().cursor() as cursor:
        hashes = cursor.execute("SELECT hash(unnest(string_split(?, ' '))) AS task", [" ".join(tasks)]).fetchnumpy()
    return np.asarray(hashes["task"])


def _unmasked(column: NDArray[Any]) -> NDArray[Any]:
    values = np.asarray(column, object if column.dtype == object else float)
    values[np.ma.getmask(column)] = blank_of(values)
    return values


def blank_of(column: NDArray[Any]) -> Any:
    return None if column.dtype == object else np.nan


@cache
def _database() -> duckdb.DuckDBPyConnection:
    """Each query runs on the thread that asks, and DuckDB never looks for an extension to download."""
    # It would take its limit from Slurm's variables, in which 0 is a whole node, and spill to the disk.
    memory = {"memory_limit": "4GB", "temp_directory": ""}
    return duckdb.connect(config={"threads": 1, "autoinstall_known_extensions": False, **memory})
