"""Where the elements of a case lie in one rank's two buffers, and what each must hold after the call."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import lru_cache
from typing import NamedTuple

from rankproof.model.case import Case
from rankproof.model.collectives import EVERY_COLLECTIVE
from rankproof.model.layout import Layout, layout_of, starts
from rankproof.model.shapes import MOST_OVERHANG, PREDEFINED, Shape, shape_of

DISPLACEMENTS = ("packed", "gaps", "reversed")


class Block(NamedTuple):
    """What one peer's count, displacement and datatype describe."""

    at: int  # elements from the buffer's address
    length: int
    shape: Shape
    sources: range = range(0)  # it holds the reduction of these ranks' inputs, or one rank's input
    first: int = 0  # the index of its first element in those inputs

    @property
    def instances(self) -> int:
        return self.length // self.shape.size

    @property
    def end(self) -> int:
        return self.at + self.shape.reach(self.length)[1]


@dataclass(frozen=True)
class Buffers:
    send: Sequence[Block]  # as the call's arguments describe them, even where it ignores those
    recv: Sequence[Block]
    inputs: Sequence[Block]
    outputs: Sequence[Block]
    inputs_in_recv: bool = False
    undefined_from: int | None = None  # from this place on, the receive buffer may hold anything


def packed_buffers(layout: Layout, rank: int, ranks: int) -> Buffers:
    """For a library that takes a plain input and a plain output."""
    plain = shape_of(PREDEFINED, 0)
    inputs = [Block(0, layout.send_count, plain, range(rank, rank + 1))]
    outputs = [
        Block(segment.start, segment.length, plain, layout.sources_of(segment, ranks), segment.source_start)
        for segment in layout.segments
    ]
    return Buffers(inputs, outputs, inputs, outputs)


@lru_cache(maxsize=8)
def mpi_buffers(case: Case, rank: int) -> Buffers:
    """As the MPI standard defines them."""
    layout, name, is_root = layout_of(case, rank), case.collective, rank == case.root
    send_type, recv_type = _types_on(case, rank)
    # A rank with no neighbours has no blocks at all.
    send_counts = layout.send_counts or (() if name.startswith("neighbor_all_to_all") else None)
    send = _side(case, send_counts, layout.count, send_type, rank)
    recv = _side(case, layout.recv_counts or (() if case.topology else None), layout.count, recv_type, rank)
    outputs = [
        Block(*block[:3], layout.sources_of(segment, case.group_size), segment.source_start)
        for block, segment in zip(recv, layout.segments, strict=False)
    ]
    outputs = [block for block in outputs if block.sources]
    holders, inputs_in_recv, undefined_from = send, False, None
    if name == "exscan" and rank == 0:
        undefined_from = -MOST_OVERHANG
    if is_root and (name == "broadcast" or (case.in_place and name.startswith("scatter"))):
        outputs = []
    elif case.in_place and (is_root or not EVERY_COLLECTIVE[name].rooted):
        inputs_in_recv = True
        if name.startswith("reduce_scatter"):  # the result replaces the start of the input
            undefined_from = recv[0].end if recv[0].length else -MOST_OVERHANG
        else:
            holders = [recv[rank]] if "gather" in name else recv
    firsts = starts(tuple(block.length for block in holders))
    own = range(rank, rank + 1)
    inputs = [Block(*block[:3], own, first) for block, first in zip(holders, firsts, strict=True)]
    return Buffers(send, recv, inputs if layout.send_count else [], outputs, inputs_in_recv, undefined_from)


def _types_on(case: Case, rank: int) -> tuple[str, str]:
    """Those of the send and the receive side. A reduction has one type, which is the same on all ranks."""
    if case.op:
        return case.send_type, case.send_type
    if case.mixed_types and rank % 2:
        return case.recv_type, case.send_type
    return case.send_type, case.recv_type


def _side(case: Case, counts: tuple[int, ...] | None, count: int, type_name: str, rank: int) -> list[Block]:
    if counts is None:
        return [Block(0, count, shape_of(type_name, count))]
    has_type_per_peer = case.collective.endswith("_w")
    gap = int(case.displacements == "gaps")
    order = range(len(counts))[:: -1 if case.displacements == "reversed" else 1]
    blocks, free = {}, 0
    for peer in order:
        shape = shape_of(PREDEFINED if has_type_per_peer and (rank + peer) % 3 == 2 else type_name, counts[peer])
        if has_type_per_peer:  # displacements are in bytes, and blocks of different types do not tile
            at = free + gap + max(0, -shape.reach(counts[peer])[0])
            blocks[peer] = Block(at, counts[peer], shape)
            free = max(at, blocks[peer].end)
        else:
            blocks[peer] = Block(free + gap * shape.extent, counts[peer], shape)
            free += (gap + blocks[peer].instances) * shape.extent
    return [blocks[peer] for peer in range(len(counts))]
