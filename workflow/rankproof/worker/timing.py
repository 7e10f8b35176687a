"""Timing a case. Each timed call is judged once the clock has stopped."""

import time
from collections.abc import Sequence
from functools import cached_property

import numpy as np

from rankproof.backends.base import World
from rankproof.model.records import Record
from rankproof.worker.bench import Bench
from rankproof.worker.interlude import Interlude
from rankproof.worker.slot import Slot, as_one_operation
from rankproof.worker.trial import Trial

TIMER_REVISION = 2  # raise it with any change of method that moves the times

_FEWEST_SAMPLES, _MOST_CALLS = 5, 1000
_BATCH_CALLS, _BATCH_BYTES = 20, 128 * 1024**2
_SERIES_SAMPLES, _SERIES_BYTES = 10, 64 * 1024**2  # a series gives no sign of life, so it must be short


def calls_per_sample(bench: Bench) -> int:
    return max(2, bench.slots_within(_BATCH_BYTES, _BATCH_CALLS)) if bench.case.pacing == "back_to_back" else 1


class Stopwatch:
    """A sample is one call in each slot. Where it can, it takes a series of samples without a return to Python."""

    def __init__(self, trial: Trial, slots: Sequence[Slot], group: World) -> None:
        self._trial, self._slots, self._group = trial, slots, group
        self._operation = as_one_operation(slots)
        self._calls_us: list[float] = []
        self._waits_us: list[float] = []  # in the first barrier of each series
        self._stopped = time.perf_counter()

    @cached_property
    def _interlude(self) -> Interlude | None:
        is_apt = self._operation.timer == "native" and self._slots[0].memory.size_bytes <= _SERIES_BYTES
        return self._trial.interlude(self._slots) if is_apt else None

    def _sample(self, most: int) -> tuple[int, float]:
        """Take at least one sample. Returns how many it took, and the wait in the first barrier."""
        trial, slots = self._trial, self._slots
        trial.prepare(slots)
        interlude = self._interlude if most > 1 else None
        if interlude:
            interlude.follow(trial.last_iteration)
        # A rank that has more to check is not a late rank. Writing one input is what any program does.
        checking_s = time.perf_counter() - self._stopped - slots[-1].filling_s
        times = self._operation.time_series(most, interlude.calls) if interlude else [self._operation.run_timed()]
        self._stopped = time.perf_counter()
        trial.count_passed((len(times) - 1) * len(slots))
        trial.judge(slots)
        self._calls_us += [sample_us / len(slots) for _, sample_us in times]
        return len(times), times[0][0] + checking_s * 1e6

    def run(self, samples: int, per_series: int = _SERIES_SAMPLES) -> None:
        for done in range(0, samples, per_series):
            wanted = min(per_series, samples - done)
            taken, wait_us = self._sample(wanted)
            self._waits_us.append(wait_us)
            while taken < wanted:  # a rank with wrong data stops alone, and must still make the others' calls
                taken += self._sample(wanted - taken)[0]

    def warm_up(self, samples: int = 1) -> None:
        self.run(samples)
        self._calls_us, self._waits_us = [], []

    def run_for(self, budget_s: float) -> None:
        self.warm_up()
        samples = _FEWEST_SAMPLES
        if budget_s:
            started = time.perf_counter()
            self.warm_up()
            sample_s = self._group.merge(time.perf_counter() - started, max)
            samples = max(samples, min(_MOST_CALLS // len(self._slots), int(budget_s / sample_s)))
        self.run(samples, min(_SERIES_SAMPLES, samples // _FEWEST_SAMPLES))

    def slowest(self) -> Record:
        """The median of the slowest rank, which is the same on all ranks, and how it was taken."""
        return {
            "slowest_us": round(float(np.median(self._longest(self._calls_us))), 3),
            "timer": self._operation.timer,
            "timer_revision": TIMER_REVISION,
        }

    def _longest(self, times_us: list[float]) -> np.ndarray:
        """Each of them, on any rank."""
        return self._group.merge(np.array(times_us), np.maximum)

    def figures(self) -> Record:
        # The first rank to arrive waits longest in the barrier; no common clock is needed.
        late_us = self._longest(self._waits_us) - self._waits_us
        least, median, p99, most = np.percentile(self._calls_us, [0, 50, 99, 100])
        steadily_late, late = np.percentile(late_us, [10, 50])
        own = {"time_us": median, "min_us": least, "p99_us": p99, "max_us": most}
        own |= {"late_us": late, "steadily_late_us": steadily_late}
        return self.slowest() | {name: round(float(value), 3) for name, value in own.items()}
