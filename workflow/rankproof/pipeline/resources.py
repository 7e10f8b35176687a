"""What a study asks of a scheduler, from its list of cases."""

import math
from dataclasses import replace

from rankproof.model.backends import BACKENDS
from rankproof.model.case import Case
from rankproof.model.dtypes import OPS
from rankproof.model.launch import Launch
from rankproof.model.study import MOST_TRIES, FixedList, Hunt, Screen, Study, Tuning, Versus
from rankproof.screening.pairing import FOLLOW_UP_FACTOR

_RANK_MB = {"mpi": 300, "torch": 1000, "threads": 1000}
_DEVICE_RANK_MB = 6000  # besides: a device's context, its libraries, and pinned buffers for the network
_BUILD_MB = 4000
_COPIES = 4  # of a case's array in a rank: input, output, and the library's scratch
# Seconds per call and bytes per second, both with the checking, and several times slower than is usual.
_PACE_ON_DEVICES, _PACE_ON_ONE_NODE, _PACE_ACROSS_NODES = (0.002, 2e9), (0.005, 200e6), (0.01, 50e6)
_CALLS_PER_CASE = 30
_UNKNOWN_WORK_MINUTES = 60  # for a training or another tool's benchmark


def minutes(study: Study) -> int:
    """Enough for a slow network, and for every restart to end in a hang."""
    launch, effort, patience = study.launch, study.launch.effort, study.launch.patience
    hang_s = patience.silence_s + 2 * patience.answer_s
    if isinstance(study, Versus):  # its last pair of launches may begin just before the time is up
        return math.ceil(study.seconds / 60) + minutes(FixedList(launch))
    if isinstance(study, Hunt):  # its last failure may be followed up just before the time is up
        return math.ceil((study.most_seconds + patience.start_up_s + MOST_TRIES * hang_s) / 60)
    if isinstance(study, Tuning):
        return study.minutes
    if launch.placement.minutes:
        return launch.placement.minutes
    if isinstance(study, Screen):
        return FOLLOW_UP_FACTOR * study.rounds * minutes(FixedList(replace(launch, effort=replace(effort, restarts=0))))
    work_s = sum(effort.soak_s + effort.timing_s + _calls_s(launch, case) for case in launch.cases)
    hangs_s = (effort.restarts + 1) * hang_s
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


def node_memory_mb(study: Study) -> int:
    launch, worlds = study.launch, 2 if isinstance(study, Versus) else 1
    if launch.placement.asked_memory_mb:
        return launch.placement.asked_memory_mb
    spec = BACKENDS[launch.backend]
    idle_mb = _RANK_MB[spec.world] + (_DEVICE_RANK_MB if spec.on_devices else 0)
    largest = max((case.bytes for case in launch.cases), default=256 * 1024**2)
    per_rank = worlds * idle_mb + math.ceil(_COPIES * largest / 1024**2)
    needed = 500 + launch.local_ranks * per_rank
    # Asking for more than a node has would lose the whole launch; its ranks skip only the cases that do not fit.
    return min(needed, launch.placement.memory_mb or needed)


def build_memory_mb(launch: Launch) -> int:
    return min(_BUILD_MB, launch.placement.memory_mb or _BUILD_MB)


def nodes(study: Study) -> int:
    return study.nodes if isinstance(study, Screen) and study.nodes else study.launch.placement.nodes


def tasks(study: Study) -> int:
    """Snakemake's Slurm plugin refuses an MPI job of one task."""
    return max(2, nodes(study))


def gpus(launch: Launch) -> str:
    """On each node."""
    return f"gpu:{launch.placement.gpus}" if launch.placement.gpus else ""
