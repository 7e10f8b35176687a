"""Ways to reduce shards of unequal length, each onto its rank. Shards are flat, and at least one is not empty."""

from collections.abc import Callable, Sequence
from typing import Any

import torch
import torch.distributed as dist
from torch import Tensor

from rankproof.distributed.flat import as_bytes, overlap
from rankproof.distributed.gather_methods import Group, fastest_on_device, pad, peers_after, swap
from rankproof.distributed.work import Transfer
from rankproof.model.calls.dtypes import OP_TABLE

Method = Callable[[Tensor, list[Tensor], Any, int, Group], Transfer]

REDUCE_OPS: dict[str, Any] = {name: getattr(dist.ReduceOp, op.torch_name) for name, op in OP_TABLE.items()}

_ARITHMETIC: dict[str, Callable[..., Tensor]] = {"SUM": torch.add, "AVG": torch.add}
_ORDERED = _ARITHMETIC | {"PRODUCT": torch.mul, "MIN": torch.minimum, "MAX": torch.maximum}
_BITWISE = _ORDERED | {"BAND": torch.bitwise_and, "BOR": torch.bitwise_or, "BXOR": torch.bitwise_xor}
_COMBINE = {
    torch.bool: {name: combine for name, combine in _BITWISE.items() if name != "AVG"},
    **dict.fromkeys((torch.int8, torch.uint8, torch.int16, torch.int32, torch.int64), _BITWISE),
    **dict.fromkeys((torch.float16, torch.bfloat16, torch.float32, torch.float64), _ORDERED),
    **dict.fromkeys((torch.complex64, torch.complex128), _ARITHMETIC),
}


def op_name(op: Any) -> str:
    """Of ReduceOp.SUM and the like, or of a ReduceOp object."""
    return str(getattr(op, "op", op).name)


def can_fold(op: Any, dtype: torch.dtype) -> bool:
    return op_name(op) in _COMBINE.get(dtype, ())


def fold(result: Tensor, parts: list[Tensor], op: Any) -> None:
    """Reduce the parts in order. The result may be the first or the second of them."""
    name = op_name(op)
    total = parts[0]
    for part in parts[1:]:
        total = _COMBINE[result.dtype][name](total, part, out=result)
    if len(parts) == 1:
        result.copy_(total)
    elif name == "AVG":
        result.div_(len(parts), rounding_mode=None if result.is_floating_point() or result.is_complex() else "trunc")


def native(result: Tensor, shards: list[Tensor], op: Any, rank: int, group: Group) -> Transfer:
    return Transfer([dist.reduce_scatter(_real(result), [_real(shard) for shard in shards], op, group, async_op=True)])


def per_rank(result: Tensor, shards: list[Tensor], op: Any, rank: int, group: Group) -> Transfer:
    # A reduce leaves partial results in the buffer of every rank, so it is given copies.
    copies = [result if peer == rank else shard.clone() for peer, shard in enumerate(shards)]
    result.copy_(shards[rank])
    filled = [(peer, _real(copy)) for peer, copy in enumerate(copies) if copy.numel()]
    return Transfer([dist.reduce(copy, op=op, group=group, async_op=True, group_dst=peer) for peer, copy in filled])


def padded(result: Tensor, shards: list[Tensor], op: Any, rank: int, group: Group) -> Transfer:
    longest = max(shard.numel() for shard in shards)
    row = result.new_empty(longest)
    works = native(row, [pad(shard, longest) for shard in shards], op, rank, group).works
    return Transfer(works, lambda: result.copy_(row[: result.numel()]))


def all_to_all(result: Tensor, shards: list[Tensor], op: Any, rank: int, group: Group) -> Transfer:
    incoming = [0 if peer == rank else result.nbytes for peer in range(len(shards))]
    outgoing = [0 if peer == rank else shard.nbytes for peer, shard in enumerate(shards)]
    others = [*shards[:rank], *shards[rank + 1 :]]
    sent = others[0] if len(others) == 1 else torch.cat([result[:0], *others])
    received = result.new_empty(len(others) * result.numel())
    work = dist.all_to_all_single(as_bytes(received), as_bytes(sent), incoming, outgoing, group, async_op=True)
    parts = [shards[rank], *received.view(len(others), result.numel()).unbind()]
    return Transfer([work], lambda: fold(result, parts, op))


def send_recv(result: Tensor, shards: list[Tensor], op: Any, rank: int, group: Group) -> Transfer:
    peers = peers_after(rank, len(shards))
    is_free = not any(overlap(result, shard) for shard in shards)
    parts = {peer: result if is_free and peer == peers[0] else torch.empty_like(result) for peer in peers}
    incoming = {peer: as_bytes(part) for peer, part in parts.items()}
    works = swap(incoming, {peer: as_bytes(shards[peer]) for peer in peers}, group)
    return Transfer(works, lambda: fold(result, [shards[rank], *parts.values()], op))


METHODS: dict[str, Method] = {method.__name__: method for method in (per_rank, padded, all_to_all, send_recv)}
FOLDING = (all_to_all, send_recv)


def fastest(shards: Sequence[Tensor]) -> str:
    return "send_recv" if shards[0].is_cpu else fastest_on_device(shards)


def _real(flat: Tensor) -> Tensor:
    return torch.view_as_real(flat).view(-1) if flat.is_complex() else flat
