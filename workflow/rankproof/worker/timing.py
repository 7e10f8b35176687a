"""Timing a case. Calls are timed in rounds, and each is judged once the clock has stopped."""

import time
from collections.abc import Sequence

import numpy as np

from rankproof.backends.base import Times, World
from rankproof.model.records import Record
from rankproof.worker.bench import Bench
from rankproof.worker.slot import Slot
from rankproof.worker.trial import Trial

TIMER_REVISION = 2  # raise it with any change of method that moves the times

_FEWEST_ROUNDS, _MOST_CALLS = 5, 1000
_BATCH_CALLS, _BATCH_BYTES = 20, 128 * 1024**2
# Python between two calls pushes the library out of the caches, so small isolated calls are made in a series too.
_SERIES_CALLS, _SERIES_BYTES = 10, 256 * 1024


def calls_per_round(bench: Bench, in_earnest: bool) -> int:
    if bench.case.pacing == "back_to_back":
        return max(2, bench.slots_within(_BATCH_BYTES, _BATCH_CALLS))
    return bench.slots_within(_SERIES_BYTES, _SERIES_CALLS) if in_earnest else 1


class Stopwatch:
    def __init__(self, trial: Trial, slots: Sequence[Slot], group: World, pacing: str) -> None:
        self._trial, self._slots, self._group = trial, slots, group
        self._first, *self._others = (slot.operation for slot in slots)
        self._batch = self._first.followed_by(self._others) if pacing == "back_to_back" else None
        self._calls_us: list[float] = []
        self._waits_us: list[float] = []  # in the first barrier of each round
        self._stopped = time.perf_counter()

    def _time_slots(self) -> list[Times]:
        if not self._batch:
            return self._first.time_each(self._others)
        wait_us, batch_us = self._batch.run_timed()
        return [(wait_us, batch_us / len(self._slots))]

    def _round(self) -> None:
        self._trial.prepare(self._slots)
        # A rank that has more to check is not a late rank. Writing one input is what any program does.
        checking_s = time.perf_counter() - self._stopped - self._slots[-1].filling_s
        times = self._time_slots()
        self._stopped = time.perf_counter()
        self._trial.judge(self._slots)
        self._waits_us.append(times[0][0] + checking_s * 1e6)
        self._calls_us += [call_us for _, call_us in times]

    def warm_up(self, rounds: int = 1) -> None:
        self.run(rounds)
        self._calls_us, self._waits_us = [], []

    def run(self, rounds: int) -> None:
        for _ in range(rounds):
            self._round()

    def run_for(self, budget_s: float) -> None:
        self.warm_up()
        rounds = _FEWEST_ROUNDS
        if budget_s:
            started = time.perf_counter()
            self.warm_up()
            round_s = max(self._group.exchange(time.perf_counter() - started))
            rounds = max(rounds, min(_MOST_CALLS // len(self._slots), int(budget_s / round_s)))
        self.run(rounds)

    def slowest(self) -> Record:
        """The median of the slowest rank, which is the same on all ranks, and how it was taken."""
        return self._slowest_of(self._group.exchange(self._calls_us))

    def _slowest_of(self, calls_us: Sequence[list[float]]) -> Record:
        return {
            "slowest_us": round(float(np.median(np.max(calls_us, axis=0))), 3),
            "timer": (self._batch or self._first).timer,
            "timer_revision": TIMER_REVISION,
        }

    def figures(self) -> Record:
        calls_us, waits_us = zip(*self._group.exchange((self._calls_us, self._waits_us)), strict=True)
        # The first rank to arrive waits longest in the barrier; no common clock is needed.
        late_us = np.max(waits_us, axis=0) - self._waits_us
        least, median, p99, most = np.percentile(self._calls_us, [0, 50, 99, 100])
        steadily_late, late = np.percentile(late_us, [10, 50])
        own = {"time_us": median, "min_us": least, "p99_us": p99, "max_us": most}
        own |= {"late_us": late, "steadily_late_us": steadily_late}
        return self._slowest_of(calls_us) | {name: round(float(value), 3) for name, value in own.items()}
