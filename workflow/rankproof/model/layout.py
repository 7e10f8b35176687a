"""Each collective's shapes: what one rank sends, and where every element it receives comes from."""

from dataclasses import dataclass
from itertools import accumulate
from typing import NamedTuple

from rankproof.model.case import Case
from rankproof.model.shares import partner, shard_counts

REDUCED = -1
NO_PEER = -1


class Segment(NamedTuple):
    """A run of output elements that equals a run of one rank's input, or of the reduction of all inputs."""

    start: int
    length: int
    source: int  # a rank of the group, or REDUCED
    source_start: int


@dataclass(frozen=True)
class Layout:
    """One rank's part in a case, in elements. Ranks are those of the group."""

    send_count: int
    segments: tuple[Segment, ...]
    count: int = 0  # as the C interface means it: a shard, or the array where there are no shards
    send_counts: tuple[int, ...] = ()  # by peer, where the input is split
    recv_counts: tuple[int, ...] = ()  # by peer, where the output is joined
    send_start: int = 0  # in place: where the input lies in the whole array
    recv_start: int = 0  # in place: where the output lies in the whole array
    send_to: int = NO_PEER
    recv_from: int = NO_PEER

    @property
    def recv_count(self) -> int:
        return sum(segment.length for segment in self.segments)


def starts(counts: tuple[int, ...]) -> list[int]:
    return list(accumulate(counts, initial=0))[:-1]


def layout_of(case: Case, rank: int) -> Layout:
    ranks, whole, is_root = case.group_size, case.count, rank == case.root
    shards = shard_counts(case)
    own, offsets = shards[rank], starts(shards)
    match case.collective:
        case "all_gather" | "all_gather_v" | "gather":
            receives = is_root or case.collective != "gather"
            joined = tuple(Segment(offsets[peer], shards[peer], peer, 0) for peer in range(ranks) if receives)
            return Layout(own, joined, own, recv_counts=shards, send_start=offsets[rank])
        case "reduce_scatter" | "reduce_scatter_v" | "scatter":
            source = case.root if case.collective == "scatter" else REDUCED
            sent = whole if source in (REDUCED, rank) else 0
            shard = Segment(0, own, source, offsets[rank])
            return Layout(sent, (shard,), own, send_counts=shards, recv_start=offsets[rank])
        case "all_reduce" | "reduce":
            receives = is_root or case.collective == "all_reduce"
            return Layout(whole, (Segment(0, whole, REDUCED, 0),) if receives else (), whole)
        case "broadcast":
            return Layout(whole if is_root else 0, (Segment(0, whole, case.root, 0),), whole)
        case "all_to_all" | "all_to_all_v":
            return _exchange(shards, rank)
        case "send_recv":
            send_to, recv_from = (rank + 1) % ranks, (rank - 1) % ranks
            if case.pairing is not None:
                send_to = recv_from = partner(rank, ranks, case.pairing)
            return Layout(whole, (Segment(0, whole, recv_from, 0),), whole, send_to=send_to, recv_from=recv_from)
    return Layout(0, ())


def _exchange(shards: tuple[int, ...], rank: int) -> Layout:
    """Rank r sends shards[p - r] to rank p: not symmetric, so swapped send and receive counts are caught."""
    ranks, whole, offsets = len(shards), sum(shards), starts(shards)
    send_counts = tuple(shards[peer - rank] for peer in range(ranks))
    recv_counts = tuple(shards[rank - peer] for peer in range(ranks))

    def sent_before_us(peer: int) -> int:
        first, ours = -peer % ranks, (rank - peer) % ranks
        return offsets[ours] - offsets[first] + (whole if ours < first else 0)

    segments = tuple(
        Segment(start, recv_counts[peer], peer, sent_before_us(peer)) for peer, start in enumerate(starts(recv_counts))
    )
    return Layout(whole, segments, shards[0], send_counts, recv_counts)
