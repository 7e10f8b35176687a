"""The Intel MPI Benchmarks."""

import re

from rankproof.analysis.importing.printed import (
    BACK_TO_BACK,
    COUNT,
    ISOLATED,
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
_WRONG = re.compile(rf"(?:(\d{{1,6}}): )?Error (\w+?)(?:_pure)?, ?size = ({COUNT}), ?sample(?: #\d+)?")
_FAILED = r"\d+ +BENCHMARKS FAILED|Benchmark unsuccessful|Got invalid buffer|invalid portion"
_SYNCHRONISED = re.compile("(?i)gather|scatter|alltoall|reduce|bcast")  # the others, Barrier too, time a whole loop
_TIMES = ("t_avg[usec]", "t[usec]", "t_pure[usec]")


def read(lines: list[str]) -> Run:
    banner = first_match(_BANNER, lines)
    version = banner[1].strip() if banner else ""
    run = Run("IMB", [], versions={"IMB": version} if version else {})
    setting = re.compile(r"# (MPI_Datatype(?: for reductions)?|MPI_Op)\s*:\s*(MPI_\w+)")
    settings = {match[1]: match[2] for match in filter(None, map(setting.match, lines))}

    synchronises = _synchronises(lines, version)

    columns, busy = list[str](), 0
    latest: dict[str, Table] = {}  # by benchmark; another rank's complaint can arrive after the next one has begun
    complaints: list[tuple[Table, re.Match[str]]] = []
    for line in lines:
        if run.tables and (wrong := _WRONG.search(line)):
            complaints.append((latest.get(wrong[2].lower(), run.tables[-1]), wrong))
        if named := re.match(_BENCHMARK, line):
            run.tables.append(_table(named[2], bool(named[1]), version, synchronises))
            latest[named[2].lower()] = run.tables[-1]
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
            run.tables[-1].rows.append(row)

    _fail_rows(complaints)
    for table in run.tables:
        _apply_settings(table, settings)
    if failed := first_match(_FAILED, lines) or first_match(_WRONG.pattern, lines):
        run.failure = quote(failed[0])
    if not first_match("All processes entering MPI_Finalize", lines):
        run.cut_short = "it has no closing `MPI_Finalize` line"
    elif not any(table.rows for table in run.tables):
        run.cut_short = "it printed no row"
    run.tables = run.tables or [Table("mpi")]
    return run


def _synchronises(lines: list[str], version: str) -> bool:
    """Whether a barrier follows each call of a collective. That is the default since version 2017."""
    comments = " ".join(line for line in lines if line.startswith("#"))
    if option := re.search(r"\s-sync[\s#\\=]+(\w+)", comments):
        return option[1].lower() not in ("0", "off", "no", "false", "disable")
    return not re.match(r"V?\d\.", version)


def _apply_settings(table: Table, settings: dict[str, str]) -> None:
    for row in table.rows:
        if "reduce" in table.collective:
            row.dtype = dtype_name(settings.get("MPI_Datatype for reductions", ""))
            row.op = settings.get("MPI_Op", "").removeprefix("MPI_").lower()
        else:
            row.dtype = dtype_name(settings.get("MPI_Datatype", ""))


def _fail_rows(complaints: list[tuple[Table, re.Match[str]]]) -> None:
    """A rank prints its own complaint, and the row's `defects` may still be 0.00."""
    by_size: dict[int, dict[int | None, Row]] = {}  # by the table's id
    for table, wrong in complaints:
        if id(table) not in by_size:
            by_size[id(table)] = {row.size: row for row in table.rows}
        rows, size = by_size[id(table)], int(wrong[3])
        if re.search("(?i)gather|alltoall", wrong[2]):  # these complain of all that was received
            size //= table.ranks or 1
        if size not in rows:
            rows[size] = Row(size)
            table.rows.append(rows[size])
        row = rows[size]
        row.status, row.wrong, row.reason = Status.FAIL, None, f"IMB found wrong data: {quote(wrong[0])}"
        if wrong[1] and "concurrent" not in table.algorithm:  # there, it is a rank within a group
            row.blamed = tuple(sorted({*row.blamed, int(wrong[1])}))


def _table(name: str, concurrent: bool, version: str, synchronises: bool) -> Table:
    variants = ["block"] if name.endswith("_block") else []
    if concurrent:
        variants.append("concurrent")
    table = Table("mpi", collective_name(name.removesuffix("_block")), " ".join(variants) or "auto")
    table.pacing = ISOLATED if synchronises and _SYNCHRONISED.search(name) else BACK_TO_BACK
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
