"""Telling a leak of memory or of file descriptors from a pool that fills."""

import os
from collections.abc import Callable
from enum import IntEnum
from typing import NamedTuple

from rankproof.model.common.units import format_size

STAGES = 3  # in a row, through which a leak must grow
POOLS_FULL_CALLS = 1000  # what still grows after so many calls is no pool
_FEWEST_CALLS = 60  # before that, a pool of large buffers can be of any size


class Growth(IntEnum):
    NONE = 0
    STEADY = 1  # so far; it may be a pool
    RUNAWAY = 2  # too much for a pool, and going on could exhaust the node


class _Resource(NamedTuple):
    cause: str
    noise: int  # a stage must add more than this
    largest_pool: int
    shown: Callable[[int], str]


_DESCRIPTORS = "descriptors"
_RESOURCES = {
    "host": _Resource("memory leak", 256 * 1024, 128 * 1024**2, lambda size: f"{format_size(size)} of host memory"),
    "device": _Resource("memory leak", 256 * 1024, 128 * 1024**2, lambda size: f"{format_size(size)} of device memory"),
    _DESCRIPTORS: _Resource("file descriptor leak", 0, 128, lambda count: f"{count:,} file descriptors"),
}


class Leak(NamedTuple):
    cause: str
    reason: str
    size_bytes: int | None  # of memory


class LeakWatch:
    """What a rank holds after its first call of a case, and after each stage of calls."""

    def __init__(self) -> None:
        self._held: list[dict[str, int]] = []
        self._calls = 0

    def note(self, memory: dict[str, int], calls: int) -> Growth:
        self._held.append(memory | {_DESCRIPTORS: len(os.listdir("/proc/self/fd"))})  # noqa: PTH208
        self._calls = calls
        return max(map(self._growth, self._held[0]))

    def leaks(self) -> list[Leak]:
        enough = Growth.STEADY if self._calls >= POOLS_FULL_CALLS else Growth.RUNAWAY
        return [self._leak(name) for name in self._held[0] if self._growth(name) >= enough]

    def _growth(self, name: str) -> Growth:
        """Each of the last stages must pass the peak before it, since what comes and goes is no leak."""
        resource, held = _RESOURCES[name], [each[name] for each in self._held]
        last_stages = range(len(held) - STAGES, len(held))
        if len(held) <= STAGES or any(held[stage] - max(held[:stage]) <= resource.noise for stage in last_stages):
            return Growth.NONE
        is_too_much = self._calls >= _FEWEST_CALLS and held[-1] - held[-1 - STAGES] > resource.largest_pool
        return Growth.RUNAWAY if is_too_much else Growth.STEADY

    def _leak(self, name: str) -> Leak:
        resource, lost = _RESOURCES[name], self._held[-1][name] - self._held[0][name]
        reason = f"{resource.cause}: {self._calls:,} calls kept {resource.shown(lost)}, and it was still growing"
        return Leak(resource.cause, reason, None if name == _DESCRIPTORS else lost)
