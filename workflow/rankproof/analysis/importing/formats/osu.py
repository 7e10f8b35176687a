"""The OSU micro-benchmarks."""

import re

from rankproof.analysis.importing.printed import (
    BACK_TO_BACK,
    COUNT,
    ISOLATED,
    Format,
    Row,
    Run,
    Table,
    collective_name,
    dtype_name,
    first_match,
    unreadable_row,
)
from rankproof.model.status import Status

_TITLE = r"# OSU (\S+) (.*?) ?Test\b(?: v(\S+))?"
_HEADER = re.compile(r"#\s*(Size\s.*|(?:Avg Latency|Overall)\(us\).*)")
_COLUMN = re.compile(r"Size|Iterations|Validation|MB/s|Messages/s|[A-Z][^()]*\([^()]*\)")
_TIMES = ("Avg Latency(us)", "Latency (us)", "Latency(us)", "Pure Comm.(us)")
_RATES = ("Bandwidth (MB/s)", "Bi-Bandwidth (MB/s)", "MB/s")
_CELLS = {"Size": COUNT, "Iterations": COUNT, "Validation": "Pass|Fail"}
_FIGURE = r"\d{1,20}\.\d\d+"
_COLLECTIVE = re.compile("gather|scatter|all_?to_?all|reduce|cast|barrier")  # the others time a loop of messages
_USUAL_LARGEST = 1 << 20


def read(lines: list[str]) -> Run:
    title = first_match(_TITLE, lines)
    library, words, version = title.groups("") if title else ("", "", "")
    table = Table(library[:4].lower() if library[1:4] == "CCL" else "mpi", *_operation(words))
    table.sizes_per_rank = bool(re.search("gather|(?<!reduce)scatter|alltoall", table.collective.replace("_", "")))
    table.pacing = ISOLATED if _COLLECTIVE.search(table.collective) else BACK_TO_BACK
    run = Run("OSU", [table], versions={"OSU": version} if version else {})

    dtype, columns, open_header = "", list[str](), False
    for line in lines:
        if named := re.match(r"# Datatype: (\w+)", line):
            dtype = dtype_name(named[1])
        elif header := _HEADER.match(line):
            columns, open_header = _COLUMN.findall(header[1][:1000]), True
        elif columns and re.match(rf"\s*{COUNT}(\s+\d|\.\d)", line):
            table.rows.append(_row(columns, line, dtype))
            open_header = False

    largest = max((row.size or 0 for row in table.rows), default=0)
    if failed := first_match("DATA VALIDATION ERROR.*", lines):
        run.failure = failed[0]
    elif open_header or not table.rows:
        run.cut_short = "it printed no row"
    elif 0 < largest < _USUAL_LARGEST:
        run.doubt = f"OSU prints no closing line, and this run stops at {largest} bytes; check that it was asked to"
    return run


def _operation(title: str) -> tuple[str, str]:
    """The collective and algorithm, from words such as "Non-blocking All-to-All Personalized Exchange Latency"."""
    title = re.sub(r"(?<=\w) Latency$| Personalized Exchange", "", title)
    title, non_blocking = re.subn(r"(?i)non-blocking ", "", title)
    if non_blocking:
        title = f"i{title}"
    if variant := re.search(r"(?i)[ _](persistent|block)$", title):
        title = title[: variant.start()]
    return collective_name(title), variant[1].lower() if variant else "auto"


def _row(columns: list[str], line: str, dtype: str) -> Row:
    cells = dict(zip(columns, line.split(), strict=False))
    size = int(cells["Size"].partition(".")[0]) if "Size" in cells else 0
    whole = all(re.fullmatch(_CELLS.get(column, _FIGURE), cells.get(column, "")) for column in columns)
    if not whole or len(line.split()) > len(columns):
        return unreadable_row(size, line)
    row = Row(size, next((float(cells[column]) for column in _TIMES if column in cells), None), dtype=dtype)
    if rate := next((float(cells[column]) for column in _RATES if column in cells), None):
        row.time_us = size / rate
    if cells.get("Validation") == "Pass":
        row.status, row.wrong = Status.PASS, 0
    elif "Validation" in cells:
        row.status, row.reason = Status.FAIL, "its validation failed"
    return row


FORMAT = Format("OSU", (r"# OSU \S+ .{0,80}Test\b",), read)
