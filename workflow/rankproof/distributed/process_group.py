"""The "rankproof" process group: torch's collectives, by the names that torch calls, on the host kernels."""

# torch's stubs list convenience overloads, which torch.distributed itself never calls.
# mypy: disable-error-code="override, assignment"

from collections.abc import Sequence
from datetime import timedelta
from math import prod
from types import SimpleNamespace
from typing import Any

import torch
import torch.distributed as dist
from torch import Tensor

from rankproof.distributed.bootstrap import Node
from rankproof.distributed.flat import as_bytes, flat_input, flat_output, overlap, write_back
from rankproof.distributed.gather_methods import peers_after
from rankproof.distributed.messages import Messages
from rankproof.distributed.options import BACKEND_NAME, Options
from rankproof.distributed.shared_memory import SharedMemory, require_host
from rankproof.distributed.work import TensorWork

# Above this, a call for each tensor of a list is cheaper than packing them, and needs no second copy in memory.
_PACK_BYTES = 1 << 17
_WAITED_FOR = TensorWork([])
_SUM = dist.AllreduceOptions()


def _done(tensors: list[Tensor], opts: Any) -> TensorWork:
    """Making a Work takes longer than a small collective, so a caller that only waits is given a shared one."""
    return TensorWork(tensors) if opts.asyncOp else _WAITED_FOR


class SharedMemoryGroup(dist.ProcessGroup):
    """A collective is finished when its call returns, asynchronous or not. Sends and receives run in the background."""

    def __init__(self, store: Any, rank: int, size: int, timeout_s: float, options: Options) -> None:
        super().__init__(rank, size)  # type: ignore[call-arg]
        node = Node(store, rank, size, timeout_s, options)
        self._rank, self._size, self._name = rank, size, ""
        self._kernels = SharedMemory(node.connect_all())
        self._messages = Messages(node)

    def getBackendName(self) -> str:
        return BACKEND_NAME

    # torch keeps a group's name in its C++ backends, and this group has none.
    def getGroupName(self) -> str:
        return self._name

    def setGroupName(self, name: str) -> None:
        self._name = name

    def _get_backend(self, device: torch.device) -> Any:
        """batch_isend_irecv and init_process_group ask a C++ backend what it can do."""
        if device.type != "cpu":
            return super()._get_backend(device)
        return SimpleNamespace(supports_coalescing=False, supports_splitting=False)

    def set_timeout(self, timeout: timedelta) -> None:
        raise NotImplementedError("a rankproof group keeps the timeout that it was made with")

    def shutdown(self) -> None:
        self._messages.close()
        self._kernels.close()

    abort = shutdown

    def barrier(self, opts: Any = None) -> dist.Work:
        self._kernels.barrier()
        return _WAITED_FOR

    def allreduce(self, tensors: list[Tensor], opts: Any = _SUM) -> dist.Work:
        for tensor in tensors:
            self._kernels.all_reduce(tensor, opts.reduceOp)
        return _done(tensors, opts)

    allreduce_coalesced = allreduce

    def reduce(self, tensors: list[Tensor], opts: Any) -> dist.Work:
        self._kernels.reduce(tensors[0], opts.reduceOp, opts.rootRank)
        return _done(tensors, opts)

    def broadcast(self, tensors: list[Tensor], opts: Any) -> dist.Work:
        self._kernels.broadcast(tensors[0], opts.rootRank)
        return _done(tensors, opts)

    def all_gather_single(self, output: Tensor, tensor: Tensor, opts: Any) -> dist.Work:
        self._check_whole("output", output, tensor)
        self._kernels.all_gather(output, tensor)
        return _done([output], opts)

    def allgather(self, outputs: list[list[Tensor]], tensors: list[Tensor], opts: Any) -> dist.Work:
        shards, own = outputs[0], tensors[0]
        self._check_shards(shards, own, [self._rank])
        lengths = [shard.nbytes for shard in shards]
        if sum(lengths) <= _PACK_BYTES:
            packed = torch.empty(sum(lengths), dtype=torch.uint8)
            self._kernels.all_gather(packed, own, lengths)
            _unpack(packed, shards)
        else:
            _copy(shards[self._rank], own)
            for peer, shard in enumerate(shards):
                self._kernels.broadcast(shard, peer)
        return _done(shards, opts)

    def reduce_scatter_single(self, output: Tensor, tensor: Tensor, opts: Any) -> dist.Work:
        self._check_whole("input", tensor, output)
        self._kernels.reduce_scatter(output, tensor, opts.reduceOp)
        return _done([output], opts)

    def reduce_scatter(self, outputs: list[Tensor], tensors: list[list[Tensor]], opts: Any) -> dist.Work:
        output, shards = outputs[0], tensors[0]
        self._check_shards(shards, output, [self._rank])
        if sum(shard.nbytes for shard in shards) <= _PACK_BYTES:
            packed = torch.cat([flat_input(shard) for shard in shards])
            self._kernels.reduce_scatter(output, packed, opts.reduceOp, [shard.numel() for shard in shards])
        else:
            # The output may be one of the shards still to be sent.
            later = [flat_input(shard) for shard in shards[self._rank + 1 :]]
            room = flat_output(output)
            result = room.clone() if any(overlap(room, shard) for shard in later) else room
            for peer, shard in enumerate([*shards[: self._rank + 1], *later]):
                self._kernels.reduce_onto(result, shard, opts.reduceOp, peer)
            room.copy_(result)
            write_back([output], [room])
        return _done(outputs, opts)

    def gather(self, outputs: list[list[Tensor]], tensors: list[Tensor], opts: Any) -> dist.Work:
        if opts.rootRank != self._rank:
            self._kernels.send_recv(tensors[0], send_to=opts.rootRank)
            return _WAITED_FOR
        shards = outputs[0]
        self._check_shards(shards, tensors[0], range(self._size))
        _copy(shards[self._rank], tensors[0])
        for peer in peers_after(self._rank, self._size):
            self._kernels.send_recv(shards[peer], recv_from=peer)
        return _done(shards, opts)

    def gather_single(self, output: Tensor, tensor: Tensor, opts: Any) -> dist.Work:
        if opts.rootRank != self._rank:
            return self.gather([], [tensor], opts)
        self._check_whole("output", output, tensor)
        room = flat_output(output)
        self.gather([list(room.view(self._size, tensor.numel()).unbind())], [tensor], opts)
        write_back([output], [room])
        return _done([output], opts)

    def scatter(self, outputs: list[Tensor], tensors: list[list[Tensor]], opts: Any) -> dist.Work:
        if opts.rootRank != self._rank:
            self._kernels.send_recv(outputs[0], recv_from=opts.rootRank)
            return _done(outputs, opts)
        shards = tensors[0]
        self._check_shards(shards, outputs[0], range(self._size))
        for peer in peers_after(self._rank, self._size):
            self._kernels.send_recv(shards[peer], send_to=peer)
        _copy(outputs[0], shards[self._rank])
        return _done(outputs, opts)

    def all_to_all_single(
        self, output: Tensor, tensor: Tensor, output_rows: list[int], input_rows: list[int], opts: Any
    ) -> dist.Work:
        incoming, outgoing = self._split("output", output, output_rows), self._split("input", tensor, input_rows)
        self._kernels.all_to_all(output, tensor, incoming, outgoing)
        return _done([output], opts)

    def alltoall(self, outputs: list[Tensor], tensors: list[Tensor], opts: Any) -> dist.Work:
        self._check_shards(outputs, tensors[0], ())
        self._check_shards(tensors, outputs[self._rank], [self._rank])
        incoming, outgoing = [output.nbytes for output in outputs], [tensor.nbytes for tensor in tensors]
        packed = torch.empty(sum(incoming), dtype=torch.uint8)
        self._kernels.all_to_all(
            packed, torch.cat([as_bytes(flat_input(part)) for part in tensors]), incoming, outgoing
        )
        _unpack(packed, outputs)
        return _done(outputs, opts)

    def all_gather_single_coalesced(self, outputs: list[Tensor], tensors: list[Tensor], opts: Any) -> dist.Work:
        for output, tensor in zip(outputs, tensors, strict=True):
            self.all_gather_single(output, tensor, opts)
        return _done(outputs, opts)

    def reduce_scatter_single_coalesced(self, outputs: list[Tensor], tensors: list[Tensor], opts: Any) -> dist.Work:
        for output, tensor in zip(outputs, tensors, strict=True):
            self.reduce_scatter_single(output, tensor, opts)
        return _done(outputs, opts)

    # Their names before torch 2.13.
    _allgather_base = all_gather_single
    _reduce_scatter_base = reduce_scatter_single
    alltoall_base = all_to_all_single
    allgather_into_tensor_coalesced = all_gather_single_coalesced
    reduce_scatter_tensor_coalesced = reduce_scatter_single_coalesced

    def send(self, tensors: list[Tensor], peer: int, tag: int) -> dist.Work:
        self._check_message(tensors[0], peer)
        return self._messages.send(tensors[0], peer, tag)

    def recv(self, tensors: list[Tensor], peer: int, tag: int) -> dist.Work:
        self._check_message(tensors[0], peer)
        return self._messages.receive(tensors[0], peer, tag)

    def recv_anysource(self, tensors: list[Tensor], tag: int) -> dist.Work:
        raise ValueError("the rankproof backend cannot receive from any rank; name the sender in src")

    def _check_message(self, tensor: Tensor, peer: int) -> None:
        require_host(tensor)
        if not 0 <= peer < self._size:
            raise ValueError(f"there is no rank {peer} in a group of {self._size}")

    def _check_whole(self, name: str, whole: Tensor, shard: Tensor) -> None:
        if whole.dtype != shard.dtype or whole.numel() != self._size * shard.numel():
            raise ValueError(
                f"the {name} must hold {self._size} x {shard.numel()} elements of {shard.dtype}, "
                f"not {whole.numel()} of {whole.dtype}"
            )

    def _check_shards(self, shards: list[Tensor], own: Tensor, same_length: Sequence[int]) -> None:
        require_host(own, *shards)
        if len(shards) != self._size:
            raise ValueError(f"the list has {len(shards)} tensors, but the group has {self._size} ranks")
        for peer, shard in enumerate(shards):
            if shard.dtype != own.dtype:
                raise ValueError(f"tensor {peer} of the list is {shard.dtype}, not {own.dtype}")
            if peer in same_length and shard.numel() != own.numel():
                raise ValueError(f"tensor {peer} of the list has {shard.numel()} elements, not {own.numel()}")

    def _split(self, name: str, tensor: Tensor, rows: list[int]) -> list[int]:
        """Bytes for each rank, from rows for each rank; no rows means equal shares."""
        total = len(tensor) if tensor.dim() else 1
        rows = rows or [total // self._size] * self._size
        if len(rows) != self._size or sum(rows) != total or min(rows) < 0:
            raise ValueError(f"the {name}'s {total} rows do not split into {rows} for {self._size} ranks")
        return [count * prod(tensor.shape[1:]) * tensor.itemsize for count in rows]


def _copy(target: Tensor, source: Tensor) -> None:
    target.detach().copy_(source.detach().reshape(target.shape))


def _unpack(packed: Tensor, shards: list[Tensor]) -> None:
    parts = packed.view(shards[0].dtype).split_with_sizes([shard.numel() for shard in shards])
    for shard, part in zip(shards, parts, strict=True):
        _copy(shard, part)
