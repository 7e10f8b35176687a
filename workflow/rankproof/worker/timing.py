"""Timing a case that has been checked."""

import time

import numpy as np

from rankproof.backends.base import Operation, World
from rankproof.worker.trial import Trial

_FEWEST, _MOST = 5, 1000


def time_case(trial: Trial, operation: Operation, group: World, budget_s: float) -> dict[str, float]:
    def once() -> tuple[float, float]:
        trial.rewrite_input()
        return operation.run_timed()

    # The checked iterations were the warm-up, but the first barrier also waits for ranks that are still checking.
    once()
    count = _FEWEST
    if budget_s:
        started = time.perf_counter()
        once()
        count = min(_MOST, max(count, int(budget_s / max(group.exchange(time.perf_counter() - started)))))
    samples = [once() for _ in range(count - 1)]
    trial.prepare()
    samples.append(operation.run_timed())
    trial.judge()

    own = np.array(samples)
    waits, runs = np.moveaxis(np.array(group.exchange(own)), 2, 0)
    times = {
        "slowest_us": np.median(runs.max(axis=0)),
        "time_us": np.median(own[:, 1]),
        "min_us": own[:, 1].min(),
        "p99_us": np.percentile(own[:, 1], 99),
        "max_us": own[:, 1].max(),
        # The first rank to arrive waits longest in the barrier; no common clock is needed.
        "late_us": np.median(waits.max(axis=0) - own[:, 0]),
        "steadily_late_us": np.percentile(waits.max(axis=0) - own[:, 0], 10),
    }
    return {name: round(float(value), 3) for name, value in times.items()}
