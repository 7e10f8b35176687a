"""The lines of a log that look like a benchmark's rows, and that no reader took."""

import re
from collections.abc import Iterator, Mapping

from rankproof.analysis.importing.printed import quote
from rankproof.model.common.phrases import counted

_GAP = r"[\s|]+"
_FIGURE = r"-?(?:\d+(?:,\d\d\d)*[.,]\d+(?:e[+-]\d+)?|\d+e[+-]\d+|nan|inf)(?![^\s|])"
_CELL = r"(?:-?\d[\w.,+*-]*|-?nan|inf|N/A|NULL|success|(?i:pass|fail|skipp)(?:ed)?)"
_NCCL_AXES = rf"\d+{_GAP}[a-z]\w*{_GAP}(?:[a-z]+{_GAP})?(?:-?\d+{_GAP})?"
_UP_TO_A_TIME = rf"(?:(?:\d+|N/A){_GAP}){{0,3}}(?:{_NCCL_AXES})?{_FIGURE}"

# A size and then a time; a size and nccl-tests' axes, cut short; IMB giving up; or the figures of a row that was split.
_ROW_START = re.compile(
    rf"[\s|]*(?:\d[\w,]*|N/A){_GAP}"
    rf"(?:{_UP_TO_A_TIME}|\d+{_GAP}\w+{_GAP}(?:sum|prod|min|max|avg|none)\b|out-of-mem|time-out)"
    rf"|\s\s+{_FIGURE}(?:{_GAP}{_CELL})*\s*$"
)
# Behind other text, a row must reach the end of the line: a debug line has numbers too.
_ROW_END = re.compile(rf"(?:(?<![\w.,])\d+{_GAP}{_UP_TO_A_TIME}|\d(?: {{8,}}| +\| +)\d+\.\d\d+)(?:{_GAP}{_CELL})*$")
_LAST_CELL = re.compile(_CELL)
_LONGEST_ROW = 400


def looks_like_data(line: str) -> bool:
    if _ROW_START.match(line[:_LONGEST_ROW]):
        return True
    end = line.rstrip(" \t|")[-_LONGEST_ROW:]
    return bool(end.strip() and _LAST_CELL.fullmatch(end.rsplit(None, 1)[-1]) and _ROW_END.search(end))


def unread_lines(lines: list[str], taken: Mapping[int, str], first_number: int) -> Iterator[tuple[int, str]]:
    """Each with its number in the file. `taken` holds what a reader left over of the lines that it read."""
    for place, line in enumerate(lines):
        if looks_like_data(taken.get(place, line)):
            yield first_number + place, line


def describe_unread(unread: list[tuple[int, str]]) -> str:
    number, line = unread[0]
    others = f", like {counted(len(unread) - 1, 'more line')}" if len(unread) > 1 else ""
    return f"line {number} looks like a benchmark's row and was not read{others}: {quote(line[-_LONGEST_ROW:])}"
