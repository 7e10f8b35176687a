"""hccl_test, of Huawei's CANN. It names neither its collective nor its ranks, and has no closing line."""

import re

from rankproof.analysis.importing.printed import (
    BACK_TO_BACK,
    COUNT,
    NO_ROW,
    NUMBER,
    Format,
    Row,
    Run,
    Table,
    first_match,
    quote,
    unreadable_row,
)
from rankproof.model.status import Status

_BANNER = rf"the minbytes is {COUNT}, maxbytes is ({COUNT})"
_HEADER = r"data_size\(Bytes\).*\|.*"
_RANK_FAILED = re.compile(r"rank[ _]id (\d{1,6}), check result failed(?:, *(\d.*))?")
_RESULTS = {"success": Status.PASS, "failed": Status.FAIL, "NULL": Status.UNCHECKED}


def read(lines: list[str]) -> Run:
    table = Table("hccl", pacing=BACK_TO_BACK)
    run = Run("hccl_test", [table])
    header = first_match(_HEADER, lines)
    columns = [cell.strip(" \t:") for cell in header[0].split("|")] if header else []
    complaints: dict[int | None, set[int]] = {}
    for place, line in enumerate(lines):
        if failed := _RANK_FAILED.search(line):
            size = re.match(COUNT, failed[2] or "")
            complaints.setdefault(int(size[0]) if size else None, set()).add(int(failed[1]))
            run.failure = run.failure or quote(line)
            run.taken[place] = line[: failed.start()]
        elif columns and (size := re.match(rf"\s*({COUNT})\s*\|", line)):
            run.add_row(_row(int(size[1]), columns, line), place, "|".join(line.split("|")[len(columns) :]))
    for row in table.rows:
        # The table is rank 0's, and may say "success" of a size that another rank got wrong.
        if row.size in complaints or row.status == Status.FAIL:
            row.status, row.reason, row.wrong = Status.FAIL, "its check failed", None
            row.blamed = tuple(sorted(complaints.get(row.size) or complaints.get(None, set())))

    banner, sizes = first_match(_BANNER, lines), [row.size for row in table.rows if row.size]
    if not table.rows:
        run.cut_short = NO_ROW
    elif banner and sizes and _next_size(sizes) <= int(banner[1]) * 1.01:  # sizes are rounded to whole shards
        run.cut_short = f"it stops at {sizes[-1]} of {banner[1]} bytes"
    return run


def _row(size: int, columns: list[str], line: str) -> Row:
    """Its bandwidth is left out: versions differ on what a GB is."""
    cells = dict(zip(columns, map(str.strip, line.split("|")), strict=False))
    time = next((cell for column, cell in cells.items() if column.endswith("_time(us)")), "")
    status = _RESULTS.get(cells.get("check_result", "NULL"))
    if len(cells) < len(columns) or not status or not re.fullmatch(NUMBER, time):
        return unreadable_row(size, line)
    return Row(size, float(time), status, wrong=0 if status == Status.PASS else None)


def _next_size(sizes: list[int]) -> float:
    """Where the sweep would have gone next, by a step or by a factor."""
    if len(sizes) == 1:
        return 2 * sizes[0]
    step = sizes[-1] - sizes[-2]
    if step <= 0:  # one size over and over
        return float("inf")
    by_step = len(sizes) > 2 and abs(step - (sizes[-2] - sizes[-3])) < step / 10
    return sizes[-1] + step if by_step else sizes[-1] ** 2 / sizes[-2]


FORMAT = Format("hccl_test", (_BANNER, _HEADER), read)
