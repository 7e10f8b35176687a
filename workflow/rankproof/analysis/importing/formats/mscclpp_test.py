"""mscclpp-test. It does not name its collective, and fills only one half of each row: in place or out of place."""

import re

from rankproof.analysis.importing.nccl_layout import USING_DEVICES, judge, read_devices, read_footer
from rankproof.analysis.importing.printed import (
    BACK_TO_BACK,
    COUNT,
    NUMBER,
    Format,
    Row,
    Run,
    Table,
    first_match,
    unreadable_row,
)

_BANNER = r"# minBytes \d+ maxBytes \d+ .*validation: (\d+).*kernel num: (\d+)"
_HEADER = r"#[ \t]+size[ \t]+count[ \t]+time[ \t].*busbw.*"
_ROW_START = re.compile(rf"\s*({COUNT})\s+{COUNT}(\s+|$)")
_FIGURES = re.compile(rf"({NUMBER})\s+({NUMBER})\s+({NUMBER})(?:\s+({COUNT}))?\s*")
_HALF_ROW = 33  # the spaces that stand for the in-place half


def read(lines: list[str]) -> Run:
    table = Table("mscclpp", pacing=BACK_TO_BACK)
    run = Run("mscclpp-test", [table])
    read_devices(run, lines)
    if banner := first_match(_BANNER, lines):
        table.algorithm = f"kernel {banner[2]}"
    checked = bool(banner and banner[1] != "0")
    if header := first_match(_HEADER, lines):
        for place in range(lines.index(header.string), len(lines)):
            if start := _ROW_START.match(lines[place]):
                run.add_row(_row(start, checked), place)
    read_footer(run, lines)
    return run


def _row(start: re.Match[str], checked: bool) -> Row:
    figures = _FIGURES.fullmatch(start.string, start.end())
    if not figures or (checked and not figures[4]):
        return unreadable_row(int(start[1]), start.string)
    row = Row(int(start[1]), float(figures[1]), dtype="int32")
    row.in_place = len(start[2].expandtabs()) < _HALF_ROW
    row.bandwidths = (float(figures[2]), float(figures[3]))
    judge(row, {"#wrong": figures[4] or "N/A"}, None)
    return row


FORMAT = Format("mscclpp-test", (_BANNER, _HEADER), read, borrowed=(USING_DEVICES,))
