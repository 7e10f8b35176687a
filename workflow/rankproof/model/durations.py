"""How long a launch may take, for a scheduler's time limit."""

import math

from rankproof.model.backends import BACKENDS
from rankproof.model.calls.dtypes import OPS
from rankproof.model.case import Case
from rankproof.model.launch import Launch

# Seconds per call and bytes per second, both with the checking, and several times slower than is usual.
_PACE_ON_DEVICES, _PACE_ON_ONE_NODE, _PACE_ACROSS_NODES = (0.002, 2e9), (0.005, 200e6), (0.01, 50e6)
_CALLS_PER_CASE = 30
_UNKNOWN_WORK_MINUTES = 60  # for a training or another tool's benchmark


def hang_seconds(launch: Launch) -> float:
    return launch.patience.silence_s + 2 * launch.patience.answer_s


def launch_minutes(launch: Launch) -> int:
    """Enough for a slow network, and for every restart to end in a hang."""
    if launch.placement.minutes:
        return launch.placement.minutes
    effort, patience = launch.effort, launch.patience
    work_s = sum(effort.soak_s + effort.timing_s + _calls_s(launch, case) for case in launch.cases)
    hangs_s = (effort.restarts + 1) * hang_seconds(launch)
    return math.ceil((patience.start_up_s + work_s + hangs_s) / 60) + (0 if launch.cases else _UNKNOWN_WORK_MINUTES)


def _calls_s(launch: Launch, case: Case) -> float:
    # Every rank must decide an element of a reduction in some call, or come late to a barrier.
    deciding_at_once = max(case.count, 1) if case.op in OPS and case.data != "special" else 1
    to_cover = case.group_size // deciding_at_once if case.op or case.collective == "barrier" else 0
    call_s, bytes_per_s = _pace(launch)
    return max(_CALLS_PER_CASE, launch.effort.iterations or 0, to_cover) * (call_s + case.bytes / bytes_per_s)


def _pace(launch: Launch) -> tuple[float, float]:
    if BACKENDS[launch.backend].on_devices:
        return _PACE_ON_DEVICES
    return _PACE_ON_ONE_NODE if launch.placement.nodes == 1 else _PACE_ACROSS_NODES
