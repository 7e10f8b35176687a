"""The numbered lines of a data file."""

from pathlib import Path

from rankproof.model.common.errors import UsageError
from rankproof.model.common.units import format_size

MAX_FILE_BYTES = 256 << 20

_NOT_TEXT = "this is not UTF-8 text; save the file as plain text in UTF-8"

Line = tuple[int, str]


class DataError(UsageError, ValueError):
    def __init__(self, path: Path, number: int, problem: str) -> None:
        super().__init__(f"{path}, line {number}: {problem}")


def read_lines(path: Path) -> list[Line]:
    """Blank lines are left out."""
    try:
        if (size := path.stat().st_size) > MAX_FILE_BYTES:
            raise UsageError(f"{path} is {format_size(size)}; the limit is {format_size(MAX_FILE_BYTES)} a file")
        text = path.read_text(encoding="utf-8-sig")
    except OSError as error:
        raise UsageError(f"{path} cannot be read: {error.strerror}") from error
    except UnicodeDecodeError as error:
        number = error.object.count(b"\n", 0, error.start) + 1
        raise DataError(path, number, _NOT_TEXT) from error
    if "\0" in text:
        raise DataError(path, text.count("\n", 0, text.index("\0")) + 1, _NOT_TEXT)
    return [(number, line) for number, line in enumerate(text.split("\n"), 1) if line.strip() not in ("", "#")]


def quote(line: str) -> str:
    return repr(line if len(line) <= 80 else line[:77] + "...")
