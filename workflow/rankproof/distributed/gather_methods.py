"""Ways to gather shards of unequal length. Shards are flat bytes, and at least one is not empty."""

from collections.abc import Callable, Iterable, Sequence
from typing import Any

import torch
import torch.distributed as dist
from torch import Tensor

from rankproof.distributed.work import Transfer

Group = dist.ProcessGroup | None
Method = Callable[[list[Tensor], Tensor, int, Group], Transfer]

# Keeps our messages apart from the program's own, on backends that have tags.
_TAG = 0x72616E6B
_LARGE_BYTES = 1 << 20


def native(shards: list[Tensor], own: Tensor, rank: int, group: Group) -> Transfer:
    return Transfer([dist.all_gather(shards, own, group, async_op=True)])


def per_rank(shards: list[Tensor], own: Tensor, rank: int, group: Group) -> Transfer:
    shards[rank].copy_(own)
    filled = [(peer, shard) for peer, shard in enumerate(shards) if shard.numel()]
    return Transfer([dist.broadcast(shard, group=group, async_op=True, group_src=peer) for peer, shard in filled])


def padded(shards: list[Tensor], own: Tensor, rank: int, group: Group) -> Transfer:
    longest = max(shard.numel() for shard in shards)
    rows = list(own.new_empty(len(shards), longest).unbind())
    work = dist.all_gather(rows, pad(own, longest), group, async_op=True)
    return Transfer([work], lambda: _unpack(shards, rows))


def all_to_all(shards: list[Tensor], own: Tensor, rank: int, group: Group) -> Transfer:
    incoming = [0 if peer == rank else shard.numel() for peer, shard in enumerate(shards)]
    outgoing = [0 if peer == rank else own.numel() for peer in range(len(shards))]
    received = own.new_empty(sum(incoming))
    copies = own if len(shards) == 2 else own.repeat(len(shards) - 1)
    work = dist.all_to_all_single(received, copies, incoming, outgoing, group, async_op=True)
    parts = list(received.split_with_sizes(incoming))
    parts[rank] = own
    return Transfer([work], lambda: _unpack(shards, parts))


def send_recv(shards: list[Tensor], own: Tensor, rank: int, group: Group) -> Transfer:
    peers = peers_after(rank, len(shards))
    shards[rank].copy_(own)  # Not while the messages travel: it would take a core from the library's threads.
    return Transfer(swap({peer: shards[peer] for peer in peers}, dict.fromkeys(peers, own), group))


METHODS: dict[str, Method] = {method.__name__: method for method in (per_rank, padded, all_to_all, send_recv)}


def fastest(shards: Sequence[Tensor]) -> str:
    if not shards[0].is_cpu:
        return fastest_on_device(shards)
    # A rank that holds most of a large gather does better to broadcast it than to send it to each peer.
    lengths = [shard.nbytes for shard in shards]
    is_lopsided = 2 * max(lengths) > sum(lengths) and max(lengths) * (len(shards) - 1) >= _LARGE_BYTES
    return "per_rank" if is_lopsided else "send_recv"


def fastest_on_device(shards: Sequence[Tensor]) -> str:
    """One padded call beats a call per rank where it is small, or at most doubles the data."""
    lengths = [shard.nbytes for shard in shards]
    return "padded" if max(lengths) * len(lengths) <= max(2 * sum(lengths), _LARGE_BYTES) else "per_rank"


def peers_after(rank: int, size: int) -> list[int]:
    """The other ranks, in an order that does not have everyone start on rank 0."""
    return [*range(rank + 1, size), *range(rank)]


def swap(incoming: dict[int, Tensor], outgoing: dict[int, Tensor], group: Group) -> list[Any]:
    """Start a message from and to each peer named, unless it is empty."""
    receives = [(peer, tensor) for peer, tensor in incoming.items() if tensor.numel()]
    sends = [(peer, tensor) for peer, tensor in outgoing.items() if tensor.numel()]
    if all(tensor.is_cpu for _, tensor in receives + sends):
        # Only device libraries need their messages batched, and batching takes as long as a small message.
        ranks: Any = group or dist.group.WORLD
        works = [ranks.recv([tensor], peer, _TAG) for peer, tensor in receives]
        return works + [ranks.send([tensor], peer, _TAG) for peer, tensor in sends]
    return dist.batch_isend_irecv(
        [
            dist.P2POp(start, tensor, group=group, tag=_TAG, group_peer=peer)
            for start, messages in ((dist.irecv, receives), (dist.isend, sends))
            for peer, tensor in messages
        ]
    )


def pad(flat: Tensor, length: int) -> Tensor:
    return flat if flat.numel() == length else torch.cat([flat, flat.new_zeros(length - flat.numel())])


def _unpack(shards: list[Tensor], parts: Iterable[Tensor]) -> None:
    for shard, part in zip(shards, parts, strict=True):
        shard.copy_(part[: shard.numel()])
