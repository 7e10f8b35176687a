"""The Intel MPI Benchmarks."""

import re

from rankproof.analysis.importing.printed import (
    BACK_TO_BACK,
    COUNT,
    ISOLATED,
    NO_ROW,
    NUMBER,
    Format,
    Row,
    Run,
    Table,
    algorithm_name,
    collective_name,
    dtype_name,
    first_match,
    quote,
    split_cells,
    unreadable_row,
)
from rankproof.model.status import Status

_BANNER = r"#[ \t]+Intel ?\(R\) MPI Benchmarks?(?: Suite)? ([^,\n]*)"
_BENCHMARK = r"# Benchmarking (Multi-)?(\w+)(?: \([\dx ]+\))?[ \t]*$"  # a stencil adds its grid
_SHAPE = re.compile(r"# (?:#processes = |\( *(\d{1,6}) groups of )(\d{1,6})")
_IDLE = re.compile(r"# \( *(\d{1,6}) additional process")
_MODE = re.compile(r"#\s+MODE: ([\w-]+)")
_THREADS = re.compile(r"\(threads: (\d+)\)")
_GIVEN_UP = re.compile(rf"\s*(?:({COUNT})\s+)?({COUNT})\s+(out-of-mem|int-overflow|time-out)")
_WRONG = re.compile(rf"(?:(\d{{1,6}}): )?Error (\w+?)(?:_pure)?, ?size = ({COUNT}), ?sample(?: #\d+)?")
_FAILED = r"\d+ +BENCHMARKS FAILED|Benchmark unsuccessful|Got invalid buffer|invalid portion|NO SUCCESSFUL EXECUTIONS"
_SYNCHRONISED = re.compile("(?i)gather|scatter|alltoall|reduce|bcast")  # the others, Barrier too, time a whole loop
_TIMES = ("t_avg[usec]", "t[usec]", "t_pure[usec]")
_SPEEDS = {*_TIMES, "Msg/sec", "Mbytes/sec"}

# Options that make another benchmark of it, each with the value that does not.
_USUAL = {"mem_alloc_type": "cpu", "contig_type": "base", "window_size": "256"}
_OFF = ("0", "off", "no", "false", "disable")


def read(lines: list[str]) -> Run:
    banner = first_match(_BANNER, lines)
    version = banner[1].strip() if banner else ""
    run = Run("IMB", [], versions={"IMB": version} if version else {})
    setting = re.compile(r"# (MPI_Datatype(?: for reductions)?|MPI_Op)\s*:\s*(MPI_\w+)")
    settings = {match[1]: match[2] for match in filter(None, map(setting.match, lines))}

    options = _options(lines)

    columns, busy = list[str](), 0
    latest: dict[str, Table] = {}  # by benchmark; another rank's complaint can arrive after the next one has begun
    complaints: list[tuple[Table, re.Match[str]]] = []
    for place, line in enumerate(lines):
        if run.tables and (wrong := _WRONG.search(line)):
            complaints.append((latest.get(wrong[2].lower(), run.tables[-1]), wrong))
        if named := re.match(_BENCHMARK, line):
            run.tables.append(_table(named[2], bool(named[1]), version, options))
            latest[named[2].lower()] = run.tables[-1]
            columns = []
        elif not run.tables:
            continue
        elif shape := _SHAPE.match(line):
            run.tables[-1].ranks = int(shape[2])
            busy = int(shape[1] or 1) * int(shape[2])
            run.world = max(run.world or 0, busy)
            if threads := _THREADS.search(line):
                _set_apart(run.tables[-1], f"{threads[1]} threads")
        elif mode := _MODE.match(line):
            _set_apart(run.tables[-1], mode[1].lower())
        elif idle := _IDLE.match(line):
            run.world = max(run.world or 0, busy + int(idle[1]))
        elif "#repetitions" in line:
            # A second table under one title belongs to a benchmark whose title we do not know.
            columns = line.split() if _SPEEDS & set(line.split()) and not run.tables[-1].rows else []
        elif columns and (row := _row(columns, line)):
            row.group = row.group if "concurrent" in run.tables[-1].algorithm else None
            run.add_row(row, place, split_cells(columns, line)[1] if row.time_us is not None else "")

    _fail_rows(complaints)
    for table in run.tables:
        _apply_settings(table, settings)
    if failed := first_match(_FAILED, lines) or first_match(_WRONG.pattern, lines):
        run.failure = quote(failed[0])
    if not first_match("All processes entering MPI_Finalize", lines):
        run.cut_short = "it has no closing `MPI_Finalize` line"
    elif not any(table.rows for table in run.tables):
        run.cut_short = NO_ROW
    run.tables = run.tables or [Table("mpi")]
    return run


def _options(lines: list[str]) -> dict[str, str]:
    """From the calling sequence, which may be broken over several lines."""
    comments = " ".join(line for line in lines if line.startswith("#"))
    given = re.findall(rf"\s-(sync|{'|'.join(_USUAL)})[\s#\\=]+([\w.,-]+)", comments)
    return {name: "off" if value.lower() in _OFF else value.lower() for name, value in given}


def _set_apart(table: Table, difference: str) -> None:
    table.algorithm = algorithm_name(table.algorithm.removeprefix("auto"), difference)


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


def _table(name: str, concurrent: bool, version: str, options: dict[str, str]) -> Table:
    variants = ["block"] if name.endswith("_block") else []
    if concurrent:
        variants.append("concurrent")
    variants += [
        f"{option} {options[option]}" for option, usual in _USUAL.items() if options.get(option, usual) != usual
    ]
    table = Table("mpi", collective_name(name.removesuffix("_block")), algorithm_name(*variants))
    # Since version 2017, a barrier follows each call of a collective by default.
    synchronises = options["sync"] != "off" if "sync" in options else not re.match(r"V?\d\.", version)
    table.pacing = ISOLATED if synchronises and _SYNCHRONISED.search(name) else BACK_TO_BACK
    # Reduce_scatter printed the size of the whole array until version 2019.
    whole = name.lower().endswith("reduce_scatter") and bool(re.match(r"201[0-8]|V?\d\.", version))
    table.sizes_per_rank = bool(re.search("(?i)gather|scatter|alltoall", name)) and not whole
    return table


def _row(columns: list[str], line: str) -> Row | None:
    if given_up := _GIVEN_UP.match(line):
        status = Status.NOT_RUN if given_up[3] == "time-out" else Status.SKIP
        reason = f"IMB gave up: {quote(line[given_up.start(3) :])}"
        return Row(int(given_up[2]), status=status, reason=reason, group=int(given_up[1]) if given_up[1] else None)
    if not re.match(rf"\s*{COUNT}\s+\d", line):
        return None
    cells, _ = split_cells(columns, line)
    printed_size = cells.get("#bytes", "0")
    size = int(printed_size) if re.fullmatch(COUNT, printed_size) else None
    if size is None or not all(re.fullmatch(NUMBER, cells.get(column, "")) for column in columns):
        return unreadable_row(size, line)
    row = Row(size, _time(size, cells), group=int(cells["Group"]) if cells.get("Group", "").isdigit() else None)
    if float(cells.get("defects", 0)):
        row.status, row.reason = Status.FAIL, f"its defect is {cells['defects']}"
    elif "defects" in cells:
        row.status, row.wrong = Status.PASS, 0
    return row


def _time(size: int, cells: dict[str, str]) -> float | None:
    """Uniband and Biband print only rates, which give the time of one message."""
    if column := next((column for column in _TIMES if column in cells), None):
        return float(cells[column])
    if messages := float(cells.get("Msg/sec", 0)):
        return 1e6 / messages
    return size / rate if (rate := float(cells.get("Mbytes/sec", 0))) else None


FORMAT = Format("Intel MPI Benchmarks", (_BANNER,), read, recurring=_BENCHMARK)
