"""Seeing whether any of a launch's files grows, without opening them all at every look."""

import os
from collections.abc import Iterable, Sequence
from itertools import cycle, islice
from pathlib import Path

_FILES_PER_LOOK = 256


class Growth:
    def __init__(self, files: Sequence[Path]) -> None:
        self._sizes = dict.fromkeys(files, 0)
        self._in_turn = cycle(files)

    def in_some(self) -> bool:
        """Whether one of the next few files has changed since it was last seen."""
        return self._in(islice(self._in_turn, min(_FILES_PER_LOOK, len(self._sizes))))

    def in_any(self) -> bool:
        return self._in(self._sizes)

    def _in(self, files: Iterable[Path]) -> bool:
        sizes = {file: _size(file) for file in files}
        has_changed = not sizes.items() <= self._sizes.items()
        self._sizes |= sizes
        return has_changed

    @property
    def total_bytes(self) -> int:
        return sum(self._sizes.values())


def _size(path: Path) -> int:
    """Opening a file makes a network file system look again; a stat may answer from its cache for a minute."""
    with path.open("rb") as file:
        return file.seek(0, os.SEEK_END)
