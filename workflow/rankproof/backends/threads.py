"""A world whose ranks are threads of one process."""

import threading
from collections.abc import Sequence
from typing import Any

from rankproof.backends.base import World


class _Meeting:
    def __init__(self, size: int) -> None:
        self.barrier = threading.Barrier(size)
        self.values: list[Any] = [None] * size


class ThreadWorld(World):
    def __init__(self, rank: int, meeting: _Meeting) -> None:
        self.rank, self.size, self._meeting = rank, len(meeting.values), meeting

    @classmethod
    def create(cls, size: int) -> list["ThreadWorld"]:
        """One for each thread."""
        meeting = _Meeting(size)
        return [cls(rank, meeting) for rank in range(size)]

    def exchange(self, value: Any) -> list[Any]:
        self._meeting.values[self.rank] = value
        self._meeting.barrier.wait()
        values = list(self._meeting.values)
        self._meeting.barrier.wait()
        return values

    def subgroup(self, members: Sequence[int]) -> World | None:
        meeting = self.exchange(_Meeting(len(members)))[0]
        return ThreadWorld(members.index(self.rank), meeting) if self.rank in members else None
