"""Checking a barrier, by keeping one rank back."""

import time
from collections.abc import Sequence

from rankproof.backends.base import Operation, World
from rankproof.model.records import Record

_SHORTEST_DELAY_S = 0.005
_CLOCK_RATE_MARGIN = 0.95


class BarrierCheck:
    """It needs no common clock, and a busy machine cannot make it fail.

    The late rank starts its delay only after a meeting that every rank entered with its own clock running, so a
    true barrier lets no rank out sooner than the delay after that.
    """

    def __init__(self, barrier: Operation, group: World, members: Sequence[int]) -> None:
        self._barrier, self._group, self._members = barrier, group, members
        self._meeting_s = self._meet()

    def _meet(self) -> float:
        self._group.exchange(None)
        started = time.monotonic()
        self._group.exchange(None)
        return time.monotonic() - started

    def run(self, iteration: int) -> Record | None:
        late = iteration % self._group.size
        self._meeting_s = min(self._meeting_s, self._meet())
        # Well over the time of a meeting, which would otherwise pass for the wait.
        delay_s = max(_SHORTEST_DELAY_S, 3 * max(self._group.exchange(self._meeting_s)))
        started = time.monotonic()
        self._group.exchange(None)
        if self._group.rank == late:
            time.sleep(delay_s)
        self._barrier.run()
        if time.monotonic() - started >= delay_s * _CLOCK_RATE_MARGIN:
            return None
        return {"cause": "left the barrier early", "reason": f"left before rank {self._members[late]} had arrived"}
