"""ucc_perftest, of UCC. It checks no data and does not give its rank count."""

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
    collective_name,
    dtype_name,
    first_match,
    quote,
    unreadable_row,
)

_OPENING = r"Collective:[ \t]+\w[\w \t]*\s*\n.*Memory type:"
_SETTING = re.compile(r"\s*(Collective|Memory type|Data ?type|Reduction|Inplace|Iteration mode):\s*(\S.*)")
_ROW_START = re.compile(rf"\s*(?:{COUNT}\s+({COUNT})|N/A\s+N/A)(?=\s|$)")
_TIMES = re.compile(r"\s+(\d{1,20}\.\d\d)(?:\s+\d+\.\d\d){2}(?:\s+(?:\d+\.\d\d|N/A))*(?=\s|$)")  # avg, min, max; GB/s


def read(lines: list[str]) -> Run:
    settings = {
        match[1].replace(" ", "").lower(): match[2].strip() for match in filter(None, map(_SETTING.match, lines))
    }
    table = Table("ucc", collective_name(settings.get("collective", "")))
    table.pacing = BACK_TO_BACK if settings.get("iterationmode") == "streaming" else ISOLATED
    if (memory := settings.get("memorytype", "host").lower()) != "host":
        table.algorithm = f"{memory} memory"

    # The version of July 2025 added the closing line, and began to print the size of the whole send buffer.
    closed = bool(first_match(r"Total time: ", lines))
    is_recent = closed or "iterationmode" in settings
    sends_shards = bool(re.search("scatter|all_to_all", table.collective))
    table.sizes_per_rank = "gather" in table.collective or (sends_shards and not is_recent)

    run = Run("ucc_perftest", [table])
    if header := first_match(r"Count\s+Size\s+Time, us", lines):
        for place in range(lines.index(header.string), len(lines)):
            if start := _ROW_START.match(lines[place]):
                times = _TIMES.match(lines[place], start.end())
                run.add_row(_row(start, times, settings), place, lines[place][times.end() :] if times else "")
    if failed := first_match("(Benchmark failed with status|UCC perftest error).*", lines):
        run.cut_short = quote(failed[0])
    elif not table.rows:
        run.cut_short = NO_ROW
    elif is_recent and not closed:
        run.cut_short = "it has no closing `Total time` line"
    elif not closed:
        run.doubt = (
            "there is no `Total time` line, so this is read as a whole run of a ucc_perftest from before July 2025"
        )
    return run


def _row(start: re.Match[str], times: re.Match[str] | None, settings: dict[str, str]) -> Row:
    size = int(start[1] or 0)
    if not times:
        return unreadable_row(size, start.string)
    row = Row(size, float(times[1]), dtype=dtype_name(settings.get("datatype", "")))
    row.op, row.in_place = settings.get("reduction", "").replace("N/A", ""), settings.get("inplace") == "1"
    return row


FORMAT = Format("ucc_perftest", (_OPENING,), read)
