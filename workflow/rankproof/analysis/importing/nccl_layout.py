"""The device list, table and footer of nccl-tests, which its old versions and its descendants share."""

import re
from collections.abc import Iterator
from dataclasses import replace

from rankproof.analysis.importing.printed import (
    BACK_TO_BACK,
    COUNT,
    ISOLATED,
    NO_ROW,
    NUMBER,
    Row,
    Run,
    algorithm_name,
    dtype_name,
    first_match,
    unreadable_row,
)
from rankproof.model.status import Status

USING_DEVICES = r"# Using devices"

_DEVICE = re.compile(r"#\s+Rank\s+(\d{1,6})(?: Group\s+(\d+))?(?: Pid\s+\d+)? on\s+(\S+) device\s+\d+ \[[^]]*\] *(.*)")
_ROW_START = re.compile(rf"\s*{COUNT}\s+{COUNT}(?:\s+[a-z]|\s*$)")

# A debug line may follow a cell with no space between, and its host name may begin with a digit.
_CHECK = rf"N/A|-?nan\*?|inf\*?|\de[+-]\d\d\d?\*?|0(?!\.)|{NUMBER}"
_CELLS = {
    "size": COUNT,
    "count": COUNT,
    "type": r"[a-z]\w*",
    "redop": r"[a-z]*",
    "root": r"-1|0|\d{1,6}",
    "#wrong": _CHECK,
    "error": _CHECK,
    "timestamp": r"[\d-]+ [\d:]+",
}
_TIMES = ("time", "cputime")
_FIGURE = rf"{NUMBER}|-?nan|inf"
_OTHER = rf"{_FIGURE}|N/A|[A-Z][A-Z0-9_]*\b"

# Old versions print the largest difference from the right value, and allow this much for each rank but one.
_ALLOWED_ERROR = {"float16": 1e-2, "bfloat16": 1e-2, "float32": 1e-5, "float64": 1e-12}
_ONE_DIGIT = 1.5  # by which printing may have rounded it up
_LEGIBLE_ALGBW = 0.5  # its two decimals then give the time to 1%


def read_devices(run: Run, comments: list[str]) -> None:
    if devices := list(filter(None, map(_DEVICE.match, comments))):
        world = max(len(devices), 1 + max(int(device[1]) for device in devices))
        set_world(run, world, groups=len({device[2] for device in devices}))
        for device in devices:
            run.devices.setdefault(device[3], []).append(device[4].strip())


def set_world(run: Run, world: int, groups: int) -> None:
    run.world = world
    run.tables[0].ranks = world // groups
    run.tables[0].algorithm = "auto" if groups == 1 else "concurrent"


def name_variant(run: Run, graph_launches: int, aggregated: int, unaligned: int = 0) -> None:
    """Set apart a run with -G, -m or -u. Call it once the world is set."""
    table = run.tables[0]
    table.algorithm = algorithm_name(
        table.algorithm.removeprefix("auto"),
        "graph" if graph_launches else "",
        f"{aggregated} aggregated" if aggregated > 1 else "",
        f"unaligned by {unaligned}" if unaligned else "",
    )


def replace_cpu_time(run: Run, row: Row) -> None:
    """With -C 1 the time is that of queueing the call. Only the bandwidth tells how long the call took."""
    row.time_us = None
    if row.size and row.bandwidths and row.bandwidths[0] >= _LEGIBLE_ALGBW:
        row.time_us = row.size / row.bandwidths[0] / 1e3
    else:
        row.reason = row.reason or "-C 1 hides the call's time, and the bandwidth has too few digits to give it"
        run.doubt = f"with -C 1, rows under {_LEGIBLE_ALGBW} GB/s have no time; run without it to compare them"


def read_pacing(lines: list[str]) -> str:
    """A batch of calls is timed, unless -z puts a barrier after each. A time that includes the barrier is neither."""
    blocking = first_match(r"Blocking Enabled: (.*)", lines)
    if not blocking or "no barrier" in blocking[1]:
        return BACK_TO_BACK
    return ISOLATED if "excludes barrier" in blocking[1] else ""


def read_rows(
    run: Run, lines: list[str], header: str, columns: list[str], *, checked: bool, only_in_place: bool = False
) -> None:
    table = run.tables[0]
    for cells in _printed_rows(run, lines, lines.index(header), columns):
        table.rows += _rows(columns, cells, table.ranks, checked, only_in_place)
    if "cputime" in columns:
        for row in table.rows:
            replace_cpu_time(run, row)


def read_footer(run: Run, lines: list[str]) -> None:
    if not (footer := first_match(r"Out of bounds values\s*: (\d+)", lines)):
        run.cut_short = "it has no closing `Out of bounds values` line"
    elif not run.tables[0].rows:
        run.cut_short = NO_ROW
    if failed := first_match(r"(Out of bounds values\s*: [1-9]|Avg bus bandwidth.*FAILED).*", lines):
        run.failure = failed[0] if footer else ""


def _printed_rows(run: Run, lines: list[str], first: int, columns: list[str]) -> Iterator[list[str]]:
    """The cells of each row. A row is printed piece by piece, so debug lines can break it over several."""
    figures = dict.fromkeys(_TIMES, NUMBER) | dict.fromkeys(["algbw", "busbw"], _FIGURE)
    patterns = [re.compile(rf"\s*(?<!\S)({(_CELLS | figures).get(column, _OTHER)})") for column in columns]
    cells: list[str] = []
    for place, line in enumerate(lines[first:], first):
        if _ROW_START.match(line):
            if cells:
                yield cells
            cells = []
        elif not (cells and line[:1].isspace()):
            continue
        position = 0
        while len(cells) < len(patterns) and (cell := patterns[len(cells)].match(line, position)):
            cells.append(cell[1])
            position = cell.end()
        run.taken[place] = line[position:]
    if cells:
        yield cells


def _rows(columns: list[str], cells: list[str], ranks: int | None, checked: bool, in_place: bool) -> Iterator[Row]:
    """Out of place, then in place."""
    starts = [place for place, column in enumerate(columns) if column in _TIMES] or [len(columns)]
    shared = dict(zip(columns[: starts[0]], cells, strict=False))
    op, root = shared.get("redop", ""), int(shared.get("root", -1))
    axes = Row(int(shared["size"]), dtype=dtype_name(shared.get("type", "")), op="" if op == "none" else op)
    axes.root = root if root >= 0 else None
    for start, end in zip(starts, [*starts[1:], len(columns)], strict=True):
        row = replace(axes, in_place=in_place or start != starts[0])
        own = dict(zip(columns[start:end], cells[start:end], strict=False))
        if not {"algbw", "busbw", *{"#wrong", "error"} & set(columns)} <= set(own):
            yield replace(row, status=Status.CRASH, reason=unreadable_row(row.size, " ".join(cells)).reason)
            return
        row.time_us, row.bandwidths = float(cells[start]), (float(own["algbw"]), float(own["busbw"]))
        judge(row, own, ranks)
        if row.status == Status.PASS and not checked:
            row.status, row.wrong = Status.UNCHECKED, None
        yield row


def judge(row: Row, cells: dict[str, str], ranks: int | None) -> None:
    cell = cells.get("#wrong") or cells.get("error", "N/A")
    if cell == "N/A":
        return
    if re.fullmatch(NUMBER if "#wrong" in cells else COUNT, cell):
        row.wrong = int(min(float(cell), 2**62))
        right, complaint = row.wrong == 0, f"{row.wrong} elements are wrong"
    else:
        allowed = _ALLOWED_ERROR.get(row.dtype, 0) * max((ranks or 1024) - 1, 1) * _ONE_DIGIT
        right = not cell.endswith("*") and float(cell) <= allowed
        complaint = f"the largest error is {cell.rstrip('*')}, more than the tool allows"
    row.status, row.reason = (Status.PASS, "") if right else (Status.FAIL, complaint)
