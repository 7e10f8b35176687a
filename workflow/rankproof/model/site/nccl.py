"""What rankproof sets in NCCL's environment: its log, and a forced algorithm."""

from collections.abc import Mapping
from pathlib import Path

NCCL = "NCCL"

_REDUCING = ("all_reduce", "reduce_scatter", "reduce_scatter_v", "reduce")
_EVERY = (*_REDUCING, "all_gather", "all_gather_v", "broadcast")  # the others are sends and receives
_SHARDED = ("all_gather", "reduce_scatter")
# By name: NCCL_ALGO, NCCL_PROTO, and the collectives that have it (src/graph/tuning.cc).
NCCL_ALGORITHMS = {
    **{
        f"{algorithm}_{protocol}".lower().rstrip("_"): (algorithm, protocol, collectives)
        for algorithm, collectives in (("Ring", _EVERY), ("Tree", ("all_reduce",)))
        for protocol in ("", "LL", "LL128", "Simple")
    },
    "nvls": ("NVLS", "", ("all_reduce", *_SHARDED)),
    "nvls_tree": ("NVLSTree", "", ("all_reduce",)),
    "collnet_direct": ("CollNetDirect", "", ("all_reduce", *_SHARDED)),
    "collnet_chain": ("CollNetChain", "", ("all_reduce",)),
    # By function, since the barrier before a timed call is an all_reduce, which PAT lacks.
    "pat": ("allgather:PAT;reducescatter:PAT", "", _SHARDED),
}


def forcing_variables(name: str) -> dict[str, str]:
    algorithm, protocol, _ = NCCL_ALGORITHMS[name]
    return {"NCCL_ALGO": algorithm} | ({"NCCL_PROTO": protocol} if protocol else {})


def logging_variables(folder: Path, file_name: str, given: Mapping[str, str]) -> dict[str, str]:
    """NCCL names its network and its errors only in its log. A user who has asked for more detail keeps it."""
    level = given.get("NCCL_DEBUG", "").upper()
    # Some subsystems log every call. Under a lower level, a site's list was not meant to take effect.
    asked = given.get("NCCL_DEBUG_SUBSYS", "") if level in ("INFO", "TRACE") else ""
    subsystems = asked if asked.startswith("^") else f"{asked or 'BOOTSTRAP,ENV'},INIT,NET"
    return {
        "NCCL_DEBUG": "TRACE" if level == "TRACE" else "INFO",
        "NCCL_DEBUG_SUBSYS": subsystems,
        "NCCL_DEBUG_FILE": f"{str(folder.absolute()).replace('%', '%%')}/{file_name}",
    }
