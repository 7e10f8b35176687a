"""Cases that fail now and then, and cases that began to fail and still do."""

from collections import defaultdict
from dataclasses import dataclass

import numpy as np

from rankproof.analysis.history.series import Series
from rankproof.analysis.rows import records


@dataclass(frozen=True)
class Failing:
    """Cases that were tried in the same runs and failed in the same runs, the last time for one cause."""

    cases: list[int]
    tried: tuple[int, ...]  # runs
    failed: tuple[int, ...]
    status: str
    cause: str
    known: str

    @property
    def rate(self) -> float:
        return len(self.failed) / len(self.tried)

    @property
    def last_pass(self) -> int | None:
        """Before the first failure."""
        return max((run for run in self.tried if run < self.failed[0]), default=None)

    @property
    def is_lasting(self) -> bool:
        """It has not passed since it first failed."""
        return self.tried[-len(self.failed) :] == self.failed

    @property
    def is_intermittent(self) -> bool:
        """Several failures in a row, and none since, were a fault that has been fixed."""
        span = [run for run in self.tried if self.failed[0] <= run <= self.failed[-1]]
        return not self.is_lasting and (len(self.failed) == 1 or len(span) > len(self.failed))


def failing_cases(series: Series) -> list[Failing]:
    """Those that fail most often come first."""
    alike = defaultdict(list)
    for case, latest in zip(series.failures.index, records(series.failures), strict=True):
        tried, failed = (tuple(np.flatnonzero(grid[case]).tolist()) for grid in (series.tried, series.failed))
        alike[tried, failed, latest["status"], latest["cause"], latest["known"]].append(case)
    groups = [Failing(sorted(cases), *record) for record, cases in alike.items()]
    return sorted(groups, key=lambda group: (-group.rate, -group.failed[-1]))
