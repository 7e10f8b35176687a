"""Checking a barrier, by keeping one rank back."""

import time
from collections.abc import Callable, Sequence

from rankproof.backends.base import World
from rankproof.model.stored.records import Record

_SHORTEST_DELAY_S = 0.005
_CLOCK_RATE_MARGIN = 0.95
_FASTEST_GROWTH = 4  # of the delay from one try to the next, so that a single stall does not become a hang


class BarrierCheck:
    """It needs no common clock, and a busy machine cannot make it fail.

    The late rank starts its delay only after a meeting that every rank entered with its own clock running, so a
    true barrier lets no rank out sooner than the delay after that. A slow meeting would itself pass for the wait,
    so that try does not count, and the next has a longer delay.
    """

    def __init__(self, group: World, members: Sequence[int]) -> None:
        self._group, self._members = group, members
        self._delay_s = _SHORTEST_DELAY_S

    def run(self, barrier: Callable[[], None], iteration: int) -> Record | None:
        late = iteration % self._group.size
        left_early = conclusive = False
        while not conclusive:
            delay_s = self._delay_s
            meeting_s, whole_s = self._try(barrier, delay_s if self._group.rank == late else 0.0)
            left_early |= whole_s < delay_s * _CLOCK_RATE_MARGIN
            slowest_s = self._group.merge(meeting_s, max)
            conclusive = slowest_s < delay_s / 2
            self._delay_s = min(max(_SHORTEST_DELAY_S, 3 * slowest_s), _FASTEST_GROWTH * delay_s)
        if not left_early:
            return None
        return {"cause": "left the barrier early", "reason": f"left before rank {self._members[late]} had arrived"}

    def _try(self, barrier: Callable[[], None], own_delay_s: float) -> tuple[float, float]:
        """Seconds until the meeting was over, and until the barrier was."""
        started = time.monotonic()
        self._group.meet()
        met = time.monotonic()
        if own_delay_s:
            time.sleep(own_delay_s)
        barrier()
        return met - started, time.monotonic() - started
