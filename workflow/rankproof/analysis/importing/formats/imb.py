"""The Intel MPI Benchmarks."""

import re

from rankproof.analysis.importing.printed import (
    COUNT,
    NUMBER,
    Format,
    Row,
    Run,
    Table,
    collective_name,
    dtype_name,
    first_match,
    quote,
    unreadable_row,
)
from rankproof.model.status import Status

_BANNER = r"#[ \t]+Intel ?\(R\) MPI Benchmarks?(?: Suite)? ([^,\n]*)"
_BENCHMARK = r"# Benchmarking (Multi-)?(\w+)[ \t]*$"
_SHAPE = re.compile(r"# (?:#processes = |\( *(\d{1,6}) groups of )(\d{1,6})")
_IDLE = re.compile(r"# \( *(\d{1,6}) additional process")
_GIVEN_UP = re.compile(rf"\s*({COUNT})\s+(out-of-mem|int-overflow|time-out)")
_TIMES = ("t_avg[usec]", "t[usec]", "t_pure[usec]")


def read(lines: list[str]) -> Run:
    banner = first_match(_BANNER, lines)
    version = banner[1].strip() if banner else ""
    run = Run("IMB", [], versions={"IMB": version} if version else {})
    setting = re.compile(r"# (MPI_Datatype(?: for reductions)?|MPI_Op)\s*:\s*(MPI_\w+)")
    settings = {match[1]: match[2] for match in filter(None, map(setting.match, lines))}

    columns, busy = list[str](), 0
    for line in lines:
        if named := re.match(_BENCHMARK, line):
            run.tables.append(_table(named[2], bool(named[1]), version))
            columns = []
        elif not run.tables:
            continue
        elif shape := _SHAPE.match(line):
            run.tables[-1].ranks = int(shape[2])
            busy = int(shape[1] or 1) * int(shape[2])
            run.world = max(run.world or 0, busy)
        elif idle := _IDLE.match(line):
            run.world = max(run.world or 0, busy + int(idle[1]))
        elif "#repetitions" in line:
            columns = line.split()
        elif columns and (row := _row(columns, line)):
            reduces = "reduce" in run.tables[-1].collective
            row.dtype = dtype_name(settings.get("MPI_Datatype" + " for reductions" * reduces, ""))
            row.op = settings.get("MPI_Op", "").removeprefix("MPI_").lower() * reduces
            run.tables[-1].rows.append(row)

    if failed := first_match(r"\d+ +BENCHMARKS FAILED|Benchmark unsuccessful", lines):
        run.failure = quote(failed[0])
    if not first_match("All processes entering MPI_Finalize", lines):
        run.cut_short = "it has no closing `MPI_Finalize` line"
    elif not any(table.rows for table in run.tables):
        run.cut_short = "it printed no row"
    run.tables = run.tables or [Table("mpi")]
    return run


def _table(name: str, concurrent: bool, version: str) -> Table:
    variants = ["block"] * name.endswith("_block") + ["concurrent"] * concurrent
    table = Table("mpi", collective_name(name.removesuffix("_block")), " ".join(variants) or "auto")
    # Reduce_scatter printed the size of the whole array until version 2019.
    whole = name.lower().endswith("reduce_scatter") and bool(re.match(r"201[0-8]|V?\d\.", version))
    table.sizes_per_rank = bool(re.search("(?i)gather|scatter|alltoall", name)) and not whole
    return table


def _row(columns: list[str], line: str) -> Row | None:
    if given_up := _GIVEN_UP.match(line):
        status = Status.NOT_RUN if given_up[2] == "time-out" else Status.SKIP
        return Row(int(given_up[1]), status=status, reason=f"IMB gave up: {quote(line[given_up.start(2) :])}")
    if not re.match(rf"\s*{COUNT}\s+\d", line):
        return None
    cells = dict(zip(columns, line.split(), strict=False))
    printed_size = cells.get("#bytes", "0")
    size = int(printed_size) if re.fullmatch(COUNT, printed_size) else None
    if size is None or not all(re.fullmatch(NUMBER, cells.get(column, "")) for column in columns):
        return unreadable_row(size, line)
    row = Row(size, next((float(cells[column]) for column in _TIMES if column in cells), None))
    if float(cells.get("defects", 0)):
        row.status, row.reason = Status.FAIL, f"its defect is {cells['defects']}"
    elif "defects" in cells:
        row.status, row.wrong = Status.PASS, 0
    return row


FORMAT = Format("Intel MPI Benchmarks", (_BANNER,), read, recurring=_BENCHMARK)
