"""The host kernels on torch tensors, whatever their strides and dtype."""

import threading
from collections.abc import Sequence
from typing import Any

import torch
from torch import Tensor
from torch.distributed import ReduceOp

from rankproof.distributed.flat import as_bytes, flat_input, flat_output, is_plain, overlap, plain, write_back
from rankproof.distributed.reduce_methods import REDUCE_OPS, can_fold, fold, op_name
from rankproof.model.calls.layout import NO_PEER
from rankproof.native import abi
from rankproof.native.kernels import KernelComm, make_call

_DTYPES = {getattr(torch, name): code for name, code in abi.DTYPE_CODES.items()}
_OPS = {op: abi.OP_CODES[name] for name, op in REDUCE_OPS.items()}
_SUM, _SUM_CODE = ReduceOp.SUM, abi.OP_CODES["sum"]
_FOLD_BYTES = 1 << 20
_NOTHING = torch.empty(0, dtype=torch.uint8)


def require_host(*tensors: Tensor) -> None:
    for tensor in tensors:
        if not tensor.is_cpu or tensor.layout != torch.strided:
            raise ValueError(f"the rankproof backend takes dense CPU tensors, not {tensor.layout} on {tensor.device}")


class SharedMemory:
    """Each call returns with its result in place. Data that is only moved goes as bytes."""

    def __init__(self, comm: KernelComm) -> None:
        self._comm, self._rank, self._size = comm, comm.rank, comm.size
        self._rp_run = comm.library.c.rp_run
        self._lock = threading.Lock()
        self._all_reduce = make_call("all_reduce", in_place=True)
        self._barrier = make_call("barrier")

    def close(self) -> None:
        with self._lock:
            self._comm.close()

    def barrier(self) -> None:
        self._run(self._barrier)

    def all_reduce(self, tensor: Tensor, op: Any) -> None:
        """The call that training makes most, so the usual tensor takes the fewest steps."""
        dtype = _DTYPES.get(tensor.dtype)
        code = _SUM_CODE if op == _SUM else _OPS.get(op.op)  # Looking an op up takes as long as the kernel.
        if dtype is None or code is None or not (tensor.is_cpu and is_plain(tensor)):
            self._reduce_in_place("all_reduce", tensor, op, 0, is_kept=True)
            return
        call = self._all_reduce
        with self._lock:
            call.dtype, call.op, call.count = dtype, code, tensor.numel()
            call.send = call.recv = tensor.data_ptr()
            status = self._rp_run(self._comm.handle, call)
        if status:
            self._comm.library.check(status)

    def reduce(self, tensor: Tensor, op: Any, root: int) -> None:
        self._reduce_in_place("reduce", tensor, op, root, is_kept=root == self._rank)

    def broadcast(self, tensor: Tensor, root: int) -> None:
        require_host(tensor)
        room = plain(tensor)
        self._run(make_call("broadcast", room.data_ptr(), room.data_ptr(), room.nbytes, root=root, in_place=True))
        if room is not tensor and root != self._rank:
            tensor.detach().copy_(room)

    def send_recv(self, tensor: Tensor, send_to: int = NO_PEER, recv_from: int = NO_PEER) -> None:
        output, source = (_NOTHING, tensor) if recv_from == NO_PEER else (tensor, _NOTHING)
        self._between(make_call("send_recv", count=tensor.nbytes, send_to=send_to, recv_from=recv_from), output, source)

    def all_gather(self, output: Tensor, tensor: Tensor, shard_bytes: Sequence[int] = ()) -> None:
        if shard_bytes:
            self._between(make_call("all_gather_v", recv_counts=shard_bytes), output, tensor)
        else:
            self._between(make_call("all_gather", count=tensor.nbytes), output, tensor)

    def all_to_all(self, output: Tensor, tensor: Tensor, incoming: Sequence[int], outgoing: Sequence[int]) -> None:
        # Always the uneven form: that one rank's counts are equal does not mean that another's are.
        self._between(make_call("all_to_all_v", send_counts=outgoing, recv_counts=incoming), output, tensor)

    def reduce_scatter(self, output: Tensor, tensor: Tensor, op: Any, counts: Sequence[int] = ()) -> None:
        if not _is_native(tensor.dtype, op):
            start = sum(counts[: self._rank]) if counts else self._rank * output.numel()
            output.detach().copy_(self._fold(tensor, op)[start : start + output.numel()].view(output.shape))
            return
        if counts:
            call = make_call("reduce_scatter_v", send_counts=counts)
        else:
            call = make_call("reduce_scatter", count=output.numel())
        self._between(_reducing(call, tensor.dtype, op), output, tensor)

    def reduce_onto(self, output: Tensor, tensor: Tensor, op: Any, root: int) -> None:
        """Only the root's output is written."""
        if _is_native(tensor.dtype, op):
            call = _reducing(make_call("reduce", count=tensor.numel(), root=root), tensor.dtype, op)
            self._between(call, output if root == self._rank else _NOTHING, tensor)
        else:
            self.reduce_scatter(output if root == self._rank else tensor.new_empty(0), tensor, op, [0] * self._size)

    def _run(self, call: abi.Call) -> None:
        with self._lock:
            status = self._rp_run(self._comm.handle, call)
        if status:
            self._comm.library.check(status)

    def _between(self, call: abi.Call, output: Tensor, tensor: Tensor) -> None:
        """Never the kernels' in-place form: all ranks would have to agree on it, and only this one knows."""
        require_host(output, tensor)
        source = plain(tensor)
        room = output if is_plain(output) else flat_output(output)
        if overlap(source, room):
            if source.nbytes <= room.nbytes:
                source = source.detach().clone()
            else:
                room = room.new_empty(room.shape)
        call.send, call.recv = source.data_ptr(), room.data_ptr()
        self._run(call)
        if room is not output:
            output.detach().copy_(room.view(output.shape))

    def _reduce_in_place(self, collective: str, tensor: Tensor, op: Any, root: int, is_kept: bool) -> None:
        require_host(tensor)
        if _is_native(tensor.dtype, op):
            flat = flat_input(tensor)
            call = make_call(collective, flat.data_ptr(), flat.data_ptr(), flat.numel(), root=root, in_place=True)
            self._run(_reducing(call, tensor.dtype, op))
            if is_kept:
                write_back([tensor], [flat])
        else:
            total = self._fold(tensor, op)
            if is_kept:
                tensor.detach().copy_(total.view(tensor.shape))

    def _fold(self, tensor: Tensor, op: Any) -> Tensor:
        """A reduction that the kernels lack: gather a piece at a time, and let torch combine the pieces."""
        if not can_fold(op, tensor.dtype):
            raise ValueError(f"the rankproof backend has no {op_name(op)} of {tensor.dtype}")
        flat = flat_input(tensor)
        total, step = torch.empty_like(flat), _FOLD_BYTES // flat.itemsize
        for piece, result in zip(flat.split(step), total.split(step), strict=True):
            rows = piece.new_empty(self._size, piece.numel())
            self.all_gather(rows, as_bytes(piece))
            fold(result, list(rows.unbind()), op)
        return total


def _is_native(dtype: torch.dtype, op: Any) -> bool:
    return dtype in _DTYPES and op.op in _OPS


def _reducing(call: abi.Call, dtype: torch.dtype, op: Any) -> abi.Call:
    call.dtype, call.op = _DTYPES[dtype], _OPS[op.op]
    return call
