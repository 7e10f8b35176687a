"""A case's ordinary calls, in stages between which the rank looks at what it holds."""

import operator
import time
from collections.abc import Callable

from rankproof.programs.of_cases import USUAL_ROUNDS
from rankproof.worker.checking.case_run import CaseRun
from rankproof.worker.checking.leaks import POOLS_FULL_CALLS, STAGES, Growth
from rankproof.worker.checking.loading import LoadedLoop

_FIRST_SOAK_STAGE_S = 0.01


def run_in_stages(run: CaseRun, loaded: LoadedLoop, soak_s: float, look: Callable[[], Growth]) -> None:
    """`look` reads what the rank holds, after the first call and after each stage."""
    rest, group = loaded.loop.rounds - 1, run.group
    for rounds in (1, *(rest * (stage + 1) // STAGES - rest * stage // STAGES for stage in range(STAGES))):
        run.run(loaded, rounds)
        own = look()
    growth = group.merge(int(own), max)
    for seconds in _soak_stages(soak_s):
        if growth == Growth.RUNAWAY:
            break
        deadline = time.monotonic() + seconds
        while group.merge(time.monotonic() < deadline, operator.or_):
            run.run(loaded, min(rest + 1, USUAL_ROUNDS))
        growth = group.merge(int(look()), max)
    # Until a library's pools are full, they grow as a leak does.
    while growth == Growth.STEADY and run.outcome.calls < POOLS_FULL_CALLS:
        run.run(loaded, run.outcome.calls)
        growth = group.merge(int(look()), max)


def _soak_stages(seconds: float) -> list[float]:
    """The last ones are equal. The first is split into ever longer ones, so that a fast leak is stopped in time."""
    if not seconds:
        return []
    stages = [seconds / (1 + STAGES)] * (1 + STAGES)
    while stages[0] > _FIRST_SOAK_STAGE_S:
        stages[:1] = [stages[0] / 2] * 2
    return stages
