"""all_gather and reduce_scatter for tensors whose shapes differ by rank.

The method depends only on what all ranks share: the shapes, the op and the backend. Were it to depend on one
rank's strides, or on whether that rank waits, ranks would make different calls and deadlock.
"""

import zlib
from collections.abc import Callable, Sequence
from types import ModuleType
from typing import Any

import torch
import torch.distributed as dist
from torch import Tensor

from rankproof.distributed import gather_methods, reduce_methods
from rankproof.distributed.flat import as_bytes, flat_input, flat_output, write_back
from rankproof.distributed.gather_methods import Group
from rankproof.distributed.options import BACKEND_NAME
from rankproof.distributed.work import Transfer, in_background

_MAX_DIMENSIONS = 64


def all_gather(
    tensor_list: list[Tensor], tensor: Tensor, group: Group = None, async_op: bool = False, *, algorithm: str = "auto"
) -> dist.Work | None:
    """Fill `tensor_list[r]` with the tensor of the group's rank r. Every rank's list has the same shapes."""
    rank = dist.get_rank(group)
    if rank < 0:
        return None
    _check_shards("tensor_list", tensor_list, "tensor", tensor, rank, group)
    method = _choose(algorithm, gather_methods, tensor_list, group)
    shards = [as_bytes(flat_output(shard)) for shard in tensor_list]
    transfer = Transfer(())
    if any(shard.numel() for shard in shards):
        transfer = method(shards, as_bytes(flat_input(tensor)), rank, group)
    return _conclude(transfer, list(tensor_list), shards, async_op)


def reduce_scatter(
    output: Tensor,
    input_list: list[Tensor],
    op: Any = dist.ReduceOp.SUM,
    group: Group = None,
    async_op: bool = False,
    *,
    algorithm: str = "auto",
) -> dist.Work | None:
    """Reduce every rank's `input_list[r]` into the output of the group's rank r. The inputs are left as they are."""
    rank = dist.get_rank(group)
    if rank < 0:
        return None
    _check_shards("input_list", input_list, "output", output, rank, group)
    method = _choose(algorithm, reduce_methods, input_list, group)
    if not reduce_methods.can_fold(op, output.dtype):
        if output.is_complex() or (method in reduce_methods.FOLDING and algorithm != "auto"):
            raise ValueError(f"algorithm {algorithm!r} cannot take {reduce_methods.op_name(op)} of {output.dtype}")
        if method in reduce_methods.FOLDING:
            method = reduce_methods.padded
    result = flat_output(output)
    transfer = Transfer(())
    if any(shard.numel() for shard in input_list):
        transfer = method(result, [flat_input(shard) for shard in input_list], op, rank, group)
    return _conclude(transfer, [output], [result], async_op)


def all_gather_unknown(tensor: Tensor, group: Group = None) -> list[Tensor]:
    """Every rank's tensor, whatever its shape, in the order of the group. A rank outside the group gets none."""
    if dist.get_rank(group) < 0:
        return []
    _check_dense("tensor", tensor)
    if tensor.dim() > _MAX_DIMENSIONS:
        raise ValueError(f"tensor has {tensor.dim()} dimensions, and the limit is {_MAX_DIMENSIONS}")
    dtype_code = zlib.crc32(str(tensor.dtype).encode())
    unused = [0] * (_MAX_DIMENSIONS - tensor.dim())
    header = torch.tensor([dtype_code, tensor.dim(), *tensor.shape, *unused], device=tensor.device)
    table = header.new_empty(dist.get_world_size(group), header.numel())
    all_gather(list(table.unbind()), header, group)
    headers = table.tolist()
    if others := [peer for peer, (code, *_) in enumerate(headers) if code != dtype_code]:
        raise ValueError(f"tensor is {tensor.dtype} here, but has another dtype on ranks {others} of the group")
    gathered = [tensor.new_empty(shape[:dimensions]) for _, dimensions, *shape in headers]
    all_gather(gathered, tensor, group)
    return gathered


def _choose(algorithm: str, ways: ModuleType, shards: Sequence[Tensor], group: Group) -> Callable[..., Transfer]:
    """`ways` is gather_methods or reduce_methods."""
    methods: dict[str, Callable[..., Transfer]] = ways.METHODS
    if algorithm != "auto":
        if algorithm not in methods:
            raise ValueError(f"unknown algorithm {algorithm!r}; the known ones are auto, {', '.join(methods)}")
        return methods[algorithm]
    is_native = all(shard.shape == shards[0].shape for shard in shards) or dist.get_backend(group) == BACKEND_NAME
    return ways.native if is_native else methods[ways.fastest(shards)]


def _conclude(transfer: Transfer, outputs: list[Tensor], flats: list[Tensor], async_op: bool) -> dist.Work | None:
    def finish() -> None:
        transfer.finish()
        write_back(outputs, flats)

    whole = Transfer(transfer.works, finish)
    if async_op:
        return in_background(whole, outputs)
    whole.complete()
    return None


def _check_dense(name: str, tensor: object) -> None:
    if not isinstance(tensor, Tensor):
        raise ValueError(f"{name} must be a tensor, not {type(tensor).__name__}")
    if tensor.layout != torch.strided:
        raise ValueError(f"{name} must be dense, not {tensor.layout}")


def _check_shards(name: str, shards: Sequence[Tensor], own_name: str, own: Tensor, rank: int, group: Group) -> None:
    _check_dense(own_name, own)
    if not isinstance(shards, list | tuple):
        raise ValueError(f"{name} must be a list of tensors, not {type(shards).__name__}")
    if len(shards) != (size := dist.get_world_size(group)):
        raise ValueError(f"{name} has {len(shards)} tensors, but the group has {size} ranks")
    for peer, shard in enumerate(shards):
        _check_dense(f"{name}[{peer}]", shard)
        if shard.dtype != own.dtype or shard.device != own.device:
            raise ValueError(
                f"{name}[{peer}] is {shard.dtype} on {shard.device}, but {own_name} is {own.dtype} on {own.device}"
            )
    if shards[rank].shape != own.shape:
        raise ValueError(
            f"this is rank {rank} of the group, so {name}[{rank}] must have the shape of {own_name}, "
            f"{tuple(own.shape)}, not {tuple(shards[rank].shape)}"
        )
