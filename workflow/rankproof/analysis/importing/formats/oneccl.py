"""The benchmark of oneCCL. It stops at the first wrong element, so a row that it printed has passed its check."""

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

# Each alone could be any program's line, so the next line must fit too.
_BACKEND = r"backend:[ \t]+\w+\s*\n.*(?:loop|iters):"
_OPTIONS = r"warmup_iters:[ \t]+\d+\s*\n.*(?:iter_policy|buf_count):"
_CHECK = r"check:[ \t]+\w+\s*\n.*(?:cache|collectives):"
_TABLE = r"datatype: \w+\s*\n.*reduction: "

_SETTING = re.compile(r"\s*(backend|buf_count|elem_offset|check|inplace|datatype|reduction):\s+(\w{1,20})\s*$")
_BENCHMARK = re.compile(r"\s*# Benchmarking: (\w[\w ]*)")
_PROCESSES = re.compile(r"\s*# #processes: (\d{1,6})")
_WRONG = r"\w+ (?:send|recv)_bufs: buf_idx .*|ASSERT .* unexpected value"
_PER_RANK = ("all_gather", "all_gather_v", "all_to_all", "all_to_all_v")


def read(lines: list[str]) -> Run:
    run = Run("oneCCL's benchmark", [])
    settings: dict[str, str] = {}
    columns: list[str] = []
    for place, line in enumerate(lines):
        if setting := _SETTING.match(line):
            settings[setting[1]] = setting[2]
        elif named := _BENCHMARK.match(line):
            run.tables.append(_table(named[1].split(), settings))
            columns = []
        elif not run.tables:
            continue
        elif processes := _PROCESSES.match(line):
            run.world = run.tables[-1].ranks = int(processes[1])
        elif "#repetitions" in line:
            columns = [] if run.tables[-1].rows else line.split()  # a second table under one title is not this one's
        elif columns and (size := re.match(rf"\s*({COUNT})\s+\d", line)):
            run.add_row(
                _row(int(size[1]), columns, line, run.tables[-1], settings), place, split_cells(columns, line)[1]
            )

    if wrong := first_match(_WRONG, lines):
        run.failure = quote(wrong[0])
    elif not first_match("# All done", lines):
        run.cut_short = "it has no closing `All done` line"
    elif not any(table.rows for table in run.tables):
        run.cut_short = NO_ROW
    run.tables = run.tables or [Table("oneccl")]
    return run


def _table(names: list[str], settings: dict[str, str]) -> Table:
    """Asked for several collectives, it prints the sum of their times."""
    table = Table("oneccl", "+".join(map(collective_name, names)))
    table.sizes_per_rank = table.collective in _PER_RANK
    table.pacing = ISOLATED if settings.get("check") == "all" else BACK_TO_BACK  # only a check brings a barrier
    buffers, offset = settings.get("buf_count", "1"), settings.get("elem_offset", "0")
    table.algorithm = algorithm_name(
        f"{buffers} buffers at once" if buffers != "1" else "",
        "sycl memory" if settings.get("backend") == "sycl" else "",
        f"unaligned by {offset}" if offset != "0" else "",
    )
    return table


def _row(size: int, columns: list[str], line: str, table: Table, settings: dict[str, str]) -> Row:
    cells, _ = split_cells(columns, line)
    figures = {"t_avg[usec]", *columns} - {"stddev[%]"}  # which is nan for a time of 0
    if len(cells) < len(columns) or not all(re.fullmatch(NUMBER, cells.get(column, "")) for column in figures):
        return unreadable_row(size, line)
    row = Row(size, float(cells["t_avg[usec]"]), op=settings.get("reduction", ""))
    row.dtype, row.in_place = dtype_name(settings.get("datatype", "")), settings.get("inplace") == "1"
    if table.collective == "reduce_scatter" and float(cells.get("#elem_count", "inf")) < (table.ranks or 0):
        row.status, row.reason = Status.SKIP, "the benchmark makes no call with fewer elements than ranks"
    elif settings.get("check") in ("last", "all", "1"):
        row.status, row.wrong = Status.PASS, 0
    return row


FORMAT = Format("oneCCL's benchmark", (_BACKEND, _OPTIONS, _CHECK), read, recurring=_TABLE)
