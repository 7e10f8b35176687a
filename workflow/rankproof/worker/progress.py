"""Where a rank is, in memory that its monitor can read even while the rank is stuck."""

import mmap
import struct
from typing import NamedTuple

_SLOT = struct.Struct("QQ?111s")


class Position(NamedTuple):
    beats: int  # grows with every sign of life
    step: int  # calls that wait for other ranks, since the task began
    waiting: bool  # inside such a call
    phase: str


class Progress:
    def __init__(self) -> None:
        self._memory = mmap.mmap(-1, _SLOT.size)
        self._beats = self._step = 0

    def begin_task(self) -> None:
        self._step = 0
        self.working("set-up")

    def waiting(self, operation: str) -> None:
        """About to enter a call that every rank of the group makes."""
        self._step += 1
        self._mark(True, operation)

    def working(self, phase: str) -> None:
        self._mark(False, phase)

    def _mark(self, waiting: bool, phase: str) -> None:
        self._beats += 1
        _SLOT.pack_into(self._memory, 0, self._beats, self._step, waiting, phase.encode())

    def position(self) -> Position:
        beats, step, waiting, phase = _SLOT.unpack_from(self._memory)
        return Position(beats, step, waiting, phase.rstrip(b"\0").decode(errors="replace"))
