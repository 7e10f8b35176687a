"""Who is whose neighbour, for the neighbourhood collectives."""

from math import isqrt
from typing import NamedTuple

CARTESIAN = ("ring", "line", "grid")
TOPOLOGIES = (*CARTESIAN, "graph", "directed_graph", "multigraph")
MOST_NEIGHBOURS = 4


class Edge(NamedTuple):
    """Where a received block comes from."""

    source: int
    slot: int  # the block's place among those that the source sends


def dimensions(topology: str, ranks: int) -> list[tuple[int, bool]]:
    """Of a Cartesian topology: each one's length, and whether it is periodic."""
    if topology != "grid":
        return [(ranks, topology == "ring")]
    columns = max(divisor for divisor in range(1, isqrt(ranks) + 1) if ranks % divisor == 0)
    return [(ranks // columns, False), (columns, True)]


def destinations(topology: str, ranks: int, rank: int) -> list[int | None]:
    """In the order of the send buffer. None is MPI_PROC_NULL."""
    if topology in CARTESIAN:
        return _cartesian_neighbours(dimensions(topology, ranks), ranks, rank)
    if topology == "graph":  # a binary tree; the collectives need its edges to go both ways
        relatives = [2 * rank + 2, 2 * rank + 1, *([(rank - 1) // 2] if rank else [])]
        return [relative for relative in relatives if relative < ranks]
    if topology == "multigraph":  # two edges to the next rank, and one to itself
        return [(rank + 1) % ranks, rank, (rank + 1) % ranks]
    return [later for later in (rank + 2, rank + 1) if later < ranks]


def edges_into(topology: str, ranks: int, rank: int) -> list[Edge | None]:
    """In the order of the receive buffer."""
    if topology in CARTESIAN:
        # What a neighbour sends in one direction arrives from the other, even where both are the same rank.
        neighbours = destinations(topology, ranks, rank)
        return [None if peer is None else Edge(peer, slot ^ 1) for slot, peer in enumerate(neighbours)]
    peers = destinations(topology, ranks, rank) if topology == "graph" else [rank - 2, rank - 1, rank]
    return [
        Edge(peer, slot)
        for peer in dict.fromkeys(peer % ranks for peer in peers if peer is not None)
        for slot, destination in enumerate(destinations(topology, ranks, peer))
        if destination == rank
    ]


def _cartesian_neighbours(sides: list[tuple[int, bool]], ranks: int, rank: int) -> list[int | None]:
    neighbours: list[int | None] = []
    step = ranks
    for length, is_periodic in sides:
        step //= length
        own = rank // step % length
        for place in (own - 1, own + 1):
            exists = is_periodic or 0 <= place < length
            neighbours.append(rank + (place % length - own) * step if exists else None)
    return neighbours
