"""Wrappers that mark a rank's progress around every call that waits for other ranks."""

from collections.abc import Callable, Sequence
from functools import partial
from typing import Any, Self

from rankproof.backends.base import Operation, Times, Value, World
from rankproof.native.timer import NativeCall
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


def _run_watched(operation: Operation, name: str, progress: Progress) -> None:
    progress.waiting(name)
    operation.run()
    progress.working("checking")


class WatchedOperation(Operation):
    def __init__(self, operation: Operation, name: str, progress: Progress) -> None:
        # A method of its own would make a cycle, and keep the buffers until the garbage collector next runs.
        run = partial(_run_watched, operation, name, progress)
        super().__init__(run, operation.barrier, emulated=operation.emulated, input_undefined=operation.input_undefined)
        self.timer = operation.timer
        self._operation, self._name, self._progress = operation, name, progress

    def run_timed(self) -> Times:
        return self.time_series(1, ())[0]

    def time_series(self, most: int, between: Sequence[NativeCall]) -> list[Times]:
        self._progress.waiting(self._name)
        times = self._operation.time_series(most, between)
        self._progress.working("checking")
        return times

    def followed_by(self, others: Sequence[Self]) -> Operation:
        batch = self._operation.followed_by([other._operation for other in others])
        return WatchedOperation(batch, self._name, self._progress)
