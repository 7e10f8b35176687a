"""The collectives. Those that every backend may have are in the order of kernels/include/rankproof/collectives.h."""

from collections.abc import Callable
from dataclasses import dataclass


def _all_but_own(ranks: int) -> float:
    return (ranks - 1) / ranks


@dataclass(frozen=True)
class Collective:
    name: str
    bus_factor: Callable[[int], float]  # busbw / algbw for a rank count, as nccl-tests defines it
    sharded: bool = False  # the array is split into a shard per rank
    uneven: bool = False
    reduces: bool = False
    rooted: bool = False
    between_neighbors: bool = False


COLLECTIVES = {
    collective.name: collective
    for collective in (
        Collective("all_gather", _all_but_own, sharded=True),
        Collective("all_gather_v", _all_but_own, sharded=True, uneven=True),
        Collective("all_reduce", lambda ranks: 2 * _all_but_own(ranks), reduces=True),
        Collective("reduce_scatter", _all_but_own, sharded=True, reduces=True),
        Collective("reduce_scatter_v", _all_but_own, sharded=True, uneven=True, reduces=True),
        Collective("broadcast", lambda _: 1.0, rooted=True),
        Collective("reduce", lambda _: 1.0, reduces=True, rooted=True),
        Collective("gather", _all_but_own, sharded=True, rooted=True),
        Collective("scatter", _all_but_own, sharded=True, rooted=True),
        Collective("all_to_all", _all_but_own, sharded=True),
        Collective("all_to_all_v", _all_but_own, sharded=True, uneven=True),
        Collective("send_recv", lambda _: 1.0),
        Collective("barrier", lambda _: 0.0),
    )
}
_ONLY_IN_MPI = (
    Collective("scan", lambda _: 1.0, reduces=True),
    Collective("exscan", lambda _: 1.0, reduces=True),
    Collective("gather_v", _all_but_own, sharded=True, uneven=True, rooted=True),
    Collective("scatter_v", _all_but_own, sharded=True, uneven=True, rooted=True),
    Collective("all_to_all_w", _all_but_own, sharded=True, uneven=True),
    *(
        # A shard goes along each edge, so the bus bandwidth is that of one edge.
        Collective(f"neighbor_{kind}", lambda n: 1 / n, True, kind.endswith(("_v", "_w")), between_neighbors=True)
        for kind in ("all_gather", "all_gather_v", "all_to_all", "all_to_all_v", "all_to_all_w")
    ),
)
EVERY_COLLECTIVE = COLLECTIVES | {collective.name: collective for collective in _ONLY_IN_MPI}


def bandwidths(collective: str, ranks: int, size_bytes: int, time_us: float) -> tuple[float, float]:
    """Algorithm and bus bandwidth, in 10^9 bytes per second."""
    algbw = size_bytes / time_us / 1e3
    return algbw, algbw * EVERY_COLLECTIVE[collective].bus_factor(ranks)
