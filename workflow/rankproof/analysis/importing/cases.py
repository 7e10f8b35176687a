"""From what a tool printed to rows of our cases table."""

import math
from collections import Counter
from collections.abc import Iterator, Mapping
from dataclasses import replace
from itertools import chain
from typing import Any

from rankproof.analysis.importing.printed import Cause, Row, Run, Table
from rankproof.analysis.importing.unread import describe_unread
from rankproof.model.calls.collectives import COLLECTIVES, bandwidths
from rankproof.model.common.hashing import hash_value
from rankproof.model.status import UNREAD_LINES, Status

Cells = dict[str, Any]

# What a case id is made of, so it can never change.
AXES = ["backend", "collective", "algorithm", "ranks", "bytes", "dtype", "op", "root", "in_place", "nodes"]
AXES += ["soc", "mpi", "environment"]

_CAUSES: dict[Status, str] = {
    Status.FAIL: Cause.WRONG_DATA,
    Status.CRASH: Cause.CUT_SHORT,
    Status.NOT_RUN: Cause.OUT_OF_TIME,
}
_LEGIBLE_GB_S = 0.1  # tools print two decimals


def supply(run: Run, collective: str, ranks: int | None) -> Run:
    """The run, with these wherever its log does not say."""
    tables = [
        replace(table, collective=table.collective or collective, ranks=table.ranks or ranks) for table in run.tables
    ]
    return replace(run, tables=tables)


def case_rows(runs: list[Run], fixed: Mapping[str, Any]) -> list[Cells]:
    """A row for each printed one, and one without a size for what befell a run. `fixed` overrides any cell.

    No two have the same case id, since a log does not state all that sets two runs apart.
    """
    seen: Counter[str] = Counter()
    rows = []
    for run, table, row in chain.from_iterable(map(_with_mishaps, runs)):
        cells = _axes(table, row) | _outcome(run, table, row) | {"nodes": len(run.devices) or None} | dict(fixed)
        name = hash_value({axis: cells[axis] for axis in AXES if cells.get(axis) not in (None, "")})
        # nccl-tests prints every size below one element per rank as 0.
        cells["case_id"] = hash_value([name, seen[name]]) if seen[name] else name
        seen[name] += 1
        rows.append(cells)
    return rows


def sample_rows(rows: list[Cells], repeat: int) -> list[Cells]:
    return [
        {"case_id": row["case_id"], "suite": row["suite"], "repeat": repeat, "time_us": row["time_us"]}
        for row in rows
        if row.get("time_us")
    ]


def _with_mishaps(run: Run) -> list[tuple[Run, Table, Row]]:
    printed = [(run, table, row) for table in run.tables for row in table.rows]
    return printed + [(run, run.tables[-1], row) for row in _mishaps(run, {row.status for _, _, row in printed})]


def _mishaps(run: Run, statuses: set[Status]) -> Iterator[Row]:
    if run.failure and Status.FAIL not in statuses:
        yield Row(
            None, status=Status.FAIL, reason=f"{run.tool} reports a failure: {run.failure}", cause=Cause.TOOL_FAILED
        )
    if run.cut_short:
        yield Row(None, status=Status.CRASH, reason=f"{run.tool} was cut short: {run.cut_short}")
    if run.unread:
        yield Row(None, status=Status.SKIP, reason=describe_unread(run.unread), cause=UNREAD_LINES)


def _axes(table: Table, row: Row) -> Cells:
    known = COLLECTIVES.get(table.collective)
    return {
        "backend": table.backend,
        "collective": table.collective,
        "algorithm": table.algorithm if row.group is None else f"{table.algorithm} group {row.group}",
        "ranks": table.ranks,
        "bytes": _whole_size(table, row),
        "dtype": row.dtype,
        "op": row.op if not known or known.reduces else "",
        "root": row.root if not known or known.rooted else 0,
        "in_place": row.in_place,
        "offset": 0,
        "pacing": table.pacing,
        "shares": "equal" if known and known.uneven else "",
    }


def _whole_size(table: Table, row: Row) -> int | None:
    if row.size and table.sizes_per_rank and table.ranks:
        return min(row.size * table.ranks, 2**62)
    return row.size


def _outcome(run: Run, table: Table, row: Row) -> Cells:
    unconverted = table.sizes_per_rank and not table.ranks
    remarks = [row.reason]
    if row.status == Status.UNCHECKED and not row.reason:
        remarks.append(f"{run.tool} did not check it")
    if unconverted and row.size:
        remarks.append("the size is one rank's share")
    cells: Cells = {
        "status": str(row.status),
        "reason": "; ".join(filter(None, remarks)),
        "cause": str(row.cause or _CAUSES.get(row.status, "")),
        "wrong": row.wrong,
        "blamed_ranks": " ".join(map(str, row.blamed)),
        "timer": "tool",
        "repeats": 1,
    }
    if row.status in (Status.PASS, Status.UNCHECKED) and row.time_us is not None and math.isfinite(row.time_us):
        cells["time_us"] = row.time_us
        if row.time_us and not unconverted:
            cells["algbw_gb_s"], cells["busbw_gb_s"] = _bandwidths(table, row, row.time_us)
    return cells


def _bandwidths(table: Table, row: Row, time_us: float) -> tuple[float, float | None]:
    """The printed ones where they have digits enough: a time printed as 1.6e+07 has fewer."""
    if row.bandwidths and min(row.bandwidths) >= _LEGIBLE_GB_S:
        return row.bandwidths
    size = _whole_size(table, row) or 0
    if table.collective in COLLECTIVES and table.ranks:
        return bandwidths(table.collective, table.ranks, size, time_us)
    return size / time_us / 1e3, row.bandwidths[1] if row.bandwidths else None
