"""The OSU micro-benchmarks."""

import re

from rankproof.analysis.importing.printed import (
    BACK_TO_BACK,
    COUNT,
    ISOLATED,
    NO_ROW,
    Format,
    Row,
    Run,
    Table,
    algorithm_name,
    collective_name,
    dtype_name,
    first_match,
    quote,
    unreadable_row,
)
from rankproof.model.status import Status

_TITLE = r"# OSU (\S+) (.*?) ?Test\b(?: v(\S+))?"
_SENDERS = r"# Number of (?:Sender threads|forked processes in sender): (\d+)"  # printed above the title
_RECEIVERS = r"# Number of (?:Receiver threads|forked processes in receiver): (\d+)"
_DEVICE = re.compile(r"-(CUDA|ROCM|OPENACC|SYCL)\b")
_OTHER_LIBRARIES = ("nccl", "rccl", "openshmem", "upc", "upc++")

# Some versions end the header with no line break, so that the first row follows it.
_HEADER = re.compile(r"#\s*((?:Size\s|Avg Latency\(us\)|Overall\(us\)).*?)((?:(?<=\))| )\d[\d.\s]*\d)?\s*$")
_COLUMN = re.compile(r"(?:Transmit )?Size|Iterations|Validation|MB/s|Messages/s|[A-Z][^()]*\([^()]*\)")
_ROW_START = re.compile(rf"\s*{COUNT}(\s+\d|\.\d)")
_TIMES = ("Avg Latency(us)", "Latency (us)", "Latency(us)", "Pure Comm.(us)")
_RATES = ("Bandwidth (MB/s)", "Bi-Bandwidth (MB/s)", "MB/s")
_CHECKS = {"Pass": Status.PASS, "passed": Status.PASS, "Fail": Status.FAIL, "failed": Status.FAIL}
_CELLS = {"Size": COUNT, "Transmit Size": COUNT, "Iterations": COUNT, "Validation": "|".join([*_CHECKS, "skipped"])}
_FIGURE = r"\d{1,20}\.\d\d+"
_STARTED = r"^nprocs: (\d{1,6}), .*avg: (\d{1,9}) ms|^This is a test with (\d{1,6}) processes"

# The table of a one-sided test is rank 0's, and says "passed" while the target finds wrong data.
_WRONG = r"DATA VALIDATION ERROR.*|FAILED: .*(?:fail data validation|failed validation).*"
_COLLECTIVE = re.compile("gather|scatter|all_?to_?all|reduce|cast|barrier")  # the others time a loop of messages
_USUAL_LARGEST = 1 << 20


def read(lines: list[str]) -> Run:
    title = first_match(_TITLE, lines)
    library, words, version = title.groups("") if title else ("", "", "")
    table = _table(library, words, [line for line in lines if line.startswith("#")])
    run = Run("OSU", [table], versions={"OSU": version} if version else {})
    awaits_rows = _read_rows(run, lines)
    if started := first_match(_STARTED, lines):  # osu_init and osu_hello print no table
        run.world = table.ranks = int(started[1] or started[3])
        table.rows.append(Row(0, float(started[2]) * 1e3 if started[2] else None))

    largest = max((row.size or 0 for row in table.rows), default=0)
    if failed := first_match(_WRONG, lines):
        run.failure = quote(failed[0])
    elif awaits_rows or not table.rows:
        run.cut_short = NO_ROW
    elif 0 < largest < _USUAL_LARGEST:
        run.doubt = f"OSU prints no closing line, and this run stops at {largest} bytes; check that it was asked to"
    return run


def _read_rows(run: Run, lines: list[str]) -> bool:
    """Returns whether the last header has no row under it."""
    dtype, columns, awaits_rows = "", list[str](), False
    headed: set[str] = set()
    for place, line in enumerate(lines):
        if named := re.match(r"# Datatype: (\w+)", line):
            dtype = dtype_name(named[1])
        elif header := _HEADER.match(line[:1000]):
            # A run has one table for each datatype, so a second belongs to a program whose title we do not know.
            columns = [] if dtype in headed else _COLUMN.findall(header[1])
            if not set(columns) & {*_TIMES, *_RATES}:
                columns = []
            headed.add(dtype)
            awaits_rows, line = True, header[2] or ""
        if columns and _ROW_START.match(line):
            run.add_row(_row(columns, line, dtype), place)
            awaits_rows = False
    return awaits_rows


def _table(library: str, words: str, comments: list[str]) -> Table:
    device = _DEVICE.search(f"{library} {words}")
    library, words = _DEVICE.sub("", library), _DEVICE.sub("", words)
    if library.startswith("MPI_"):  # a one-sided call, as in "OSU MPI_Put Latency Test"
        words = f"{library.removeprefix('MPI_')} {words.replace('latency', 'Latency')}"
    collective, form = _operation(words)
    table = Table(library.lower() if library.lower() in _OTHER_LIBRARIES else "mpi", collective)
    memory = device[1].lower() if device and not table.backend.endswith("ccl") else ""
    table.algorithm = algorithm_name(form, _buffers(memory, comments), *_settings(comments))
    table.sizes_per_rank = bool(re.search("gather|(?<!reduce)scatter|alltoall", collective.replace("_", "")))
    table.pacing = ISOLATED if _COLLECTIVE.search(collective) else BACK_TO_BACK
    if pairs := first_match(r"(?i)pairs: (\d{1,6})", comments):
        table.ranks = 2 * int(pairs[1])
    return table


def _operation(title: str) -> tuple[str, str]:
    """The collective and its form, from words such as "Non-blocking All-to-All Personalized Exchange Latency"."""
    title = re.sub(r"(?<=\w) Latency$| Personalized Exchange", "", title)
    title, non_blocking = re.subn(r"(?i)non-blocking ", "", title)
    if non_blocking:
        title = f"i{title}"
    if form := re.search(r"(?i)[ _](persistent|block)$", title):
        title = title[: form.start()]
    return collective_name(title), form[1].lower() if form else ""


def _buffers(memory: str, comments: list[str]) -> str:
    ends = first_match(r"(?:Buffer|Memory) on \w+ \((\w+)\) and .* \((\w+)\)", comments)
    if memory and ends and ends.groups() != ("D", "D"):
        return f"{memory} memory {ends[1]} to {ends[2]}"
    return f"{memory} memory" if memory else ""


def _settings(comments: list[str]) -> list[str]:
    """What else makes it another benchmark than the program's usual one."""
    windows = (re.match(r"# (?:Window(?: creation)?|Synchronization): (?:MPI_Win_)?(\S+)", line) for line in comments)
    settings = [match[1] for match in windows if match]
    senders, receivers = first_match(_SENDERS, comments), first_match(_RECEIVERS, comments)
    if senders and receivers and (senders[1], receivers[1]) != ("1", "2"):
        settings.append(f"{senders[1]} sending to {receivers[1]}")
    if window := first_match(r"window size: (?!64 )(\d+)", comments):
        settings.append(f"window {window[1]}")
    if first_match("Transmit Size", comments):
        settings.append("derived datatype")
    return settings


def _row(columns: list[str], line: str, dtype: str) -> Row:
    cells = dict(zip(columns, line.split(), strict=False))
    size = int(cells["Size"].partition(".")[0]) if "Size" in cells else 0
    whole = all(re.fullmatch(_CELLS.get(column, _FIGURE), cells.get(column, "")) for column in columns)
    if not whole or len(line.split()) > len(columns):
        return unreadable_row(size, line)
    row = Row(size, next((float(cells[column]) for column in _TIMES if column in cells), None), dtype=dtype)
    if messages := float(cells.get("Messages/s", 0)):  # which has more digits than the bandwidth
        row.time_us = 1e6 / messages
    elif rate := next((float(cells[column]) for column in _RATES if column in cells), None):
        row.time_us = size / rate
    row.status = _CHECKS.get(cells.get("Validation", ""), Status.UNCHECKED)
    if row.status == Status.PASS:
        row.wrong = 0
    elif row.status == Status.FAIL:
        row.reason = "its validation failed"
    return row


FORMAT = Format("OSU", (_SENDERS, r"# OSU \S+ .{0,80}Test\b"), read)
