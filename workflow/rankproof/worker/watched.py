"""A side channel that marks the rank's progress around every meeting."""

from collections.abc import Callable, Sequence
from functools import partial
from typing import Any

from rankproof.backends.base import Value, World
from rankproof.worker.progress import Progress


class WatchedWorld(World):
    def __init__(self, world: World, progress: Progress) -> None:
        self.rank, self.size = world.rank, world.size
        self._world, self._progress = world, progress

    def exchange(self, value: Any) -> list[Any]:
        return self._meeting(partial(self._world.exchange, value))

    def merge(self, value: Value, join: Callable[[Value, Value], Value]) -> Value:
        return self._meeting(partial(self._world.merge, value, join))

    def _meeting(self, hold: Callable[[], Value]) -> Value:
        self._progress.waiting("a meeting of the ranks")
        outcome = hold()
        self._progress.working("bookkeeping")
        return outcome

    def subgroup(self, members: Sequence[int]) -> World | None:
        self._progress.waiting("making a subgroup")
        group = self._world.subgroup(members)
        return group and WatchedWorld(group, self._progress)
