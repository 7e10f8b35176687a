"""Each collective as a call of torch.distributed, on tensors made beforehand."""

from collections.abc import Callable
from functools import partial
from typing import Any, NamedTuple

import torch
import torch.distributed as dist
from torch import Tensor

from rankproof.backends.base import Binding
from rankproof.backends.torch_memory import tensor_in
from rankproof.distributed import all_gather, reduce_scatter
from rankproof.distributed.reduce_methods import REDUCE_OPS
from rankproof.model.calls.elements import BITWISE_OPS

# torch 2.13 renamed these two, and warns about the old names.
_ALL_GATHER = getattr(dist, "all_gather_single", dist.all_gather_into_tensor)
_REDUCE_SCATTER = getattr(dist, "reduce_scatter_single", dist.reduce_scatter_tensor)


_OPS = REDUCE_OPS | {op: getattr(dist.ReduceOp, op.upper()) for op in BITWISE_OPS}


class Traits(NamedTuple):
    """Where a library differs in how it takes torch's calls."""

    reduce_overwrites_inputs: bool = False  # with partial results, on ranks other than the root
    sends_to_itself: bool = True
    has_uneven_shards: bool = False  # in all_gather and reduce_scatter
    emulated_gather: str = ""  # what happens in its place


class Call(NamedTuple):
    run: Callable[..., Any]  # it takes `async_op`, and then returns its work, or a list of them
    emulated: str = ""
    input_undefined: bool = False
    copy: Callable[[], object] | None = None  # what an emulation does first, which is not the library's time


class Calls:
    """A method for each collective, under its name. Strided tensors go to torch as they are."""

    def __init__(self, binding: Binding, group: dist.ProcessGroup, traits: Traits) -> None:
        case, layout, *_ = binding.operation
        self._case, self._layout, self._group, self._traits = case, layout, group, traits
        self._send, self._recv = (
            tensor_in(binding.memory, offset, count, getattr(torch, case.dtype), 2 if case.strided else 1)
            for offset, count in zip(binding.packed_offsets(), (layout.send_count, layout.recv_count), strict=True)
        )
        self._op = _OPS[case.op] if case.op else None
        self._is_root = group.rank() == case.root

    def all_gather(self) -> Call:
        return Call(partial(_ALL_GATHER, self._recv, self._send, self._group))

    def all_gather_v(self) -> Call:
        return self._uneven(all_gather, self._recv_shards(), self._send)

    def all_reduce(self) -> Call:
        return self._on_output(partial(dist.all_reduce, self._recv, self._op, self._group), has_input=True)

    def reduce_scatter(self) -> Call:
        return Call(partial(_REDUCE_SCATTER, self._recv, self._send, self._op, self._group))

    def reduce_scatter_v(self) -> Call:
        return self._uneven(reduce_scatter, self._recv, self._send_shards(), self._op)

    def broadcast(self) -> Call:
        run = partial(dist.broadcast, self._recv, group=self._group, group_src=self._case.root)
        return self._on_output(run, has_input=self._is_root)

    def reduce(self) -> Call:
        tensor = self._recv if self._is_root else self._send
        run = partial(dist.reduce, tensor, op=self._op, group=self._group, group_dst=self._case.root)
        holds_partial_sums = self._traits.reduce_overwrites_inputs and not self._is_root
        return self._on_output(run, has_input=self._is_root)._replace(input_undefined=holds_partial_sums)

    def gather(self) -> Call:
        shards = self._recv_shards() if self._is_root else None
        # The root by its rank in the world: torch_npu puts in a gather of its own, which has no `group_dst`.
        run = partial(dist.gather, self._send, shards, dst=self._case.members[self._case.root], group=self._group)
        return Call(run, self._traits.emulated_gather)

    def scatter(self) -> Call:
        shards = self._send_shards() if self._is_root else None
        return Call(partial(dist.scatter, self._recv, shards, group=self._group, group_src=self._case.root))

    def all_to_all(self) -> Call:
        return self._apart(lambda send: partial(dist.all_to_all_single, self._recv, send, group=self._group))

    def all_to_all_v(self) -> Call:
        counts = list(self._layout.recv_counts), list(self._layout.send_counts)
        return self._apart(lambda send: partial(dist.all_to_all_single, self._recv, send, *counts, self._group))

    def send_recv(self) -> Call:
        if self._layout.send_to == self._group.rank() and not self._traits.sends_to_itself:
            return Call(self._copy_locally, "a rank paired with itself makes a local copy")
        return self._apart(self._swap)

    def barrier(self) -> Call:
        return Call(barrier_of(self._group, self._recv.device))

    def _send_shards(self) -> list[Tensor]:
        return list(self._send.split_with_sizes(self._layout.send_counts))

    def _recv_shards(self) -> list[Tensor]:
        return list(self._recv.split_with_sizes(self._layout.recv_counts))

    def _uneven(self, function: Callable[..., object], *arguments: object) -> Call:
        algorithm = self._case.algorithm
        is_native = self._traits.has_uneven_shards and algorithm == "auto"
        run = partial(function, *arguments, self._group, algorithm=algorithm)
        return Call(run, "" if is_native else "built from other calls by rankproof.distributed")

    def _copy_locally(self, async_op: bool = False) -> list[dist.Work]:
        self._recv.copy_(self._send)
        return []

    def _swap(self, send: Tensor) -> Callable[..., list[dist.Work]]:
        operations = [
            dist.P2POp(dist.irecv, self._recv, group=self._group, group_peer=self._layout.recv_from),
            dist.P2POp(dist.isend, send, group=self._group, group_peer=self._layout.send_to),
        ]

        def run(async_op: bool = False) -> list[dist.Work]:
            works = dist.batch_isend_irecv(operations)
            for work in [] if async_op else works:
                work.wait()
            return works

        return run

    def _on_output(self, run: Callable[[], object], has_input: bool) -> Call:
        """For what torch has only in place."""
        if self._case.in_place:
            return Call(run)
        emulated = "the input is copied to the output first, as torch has only the in-place form"
        return Call(run, emulated, copy=partial(self._recv.copy_, self._send) if has_input else None)

    def _apart(self, bind: Callable[[Tensor], Callable[[], object]]) -> Call:
        """For what torch has only out of place."""
        if not self._case.in_place:
            return Call(bind(self._send))
        aside = self._send.new_empty(self._send.shape)
        emulated = "the input is copied aside first, as torch has no in-place form"
        return Call(bind(aside), emulated, copy=partial(aside.copy_, self._send))


def in_two_steps(call: Call) -> tuple[Callable[[], None], Callable[[], None]]:
    """Starting the call with `async_op`, and waiting for it."""
    works: list[dist.Work] = []

    def start() -> None:
        started = call.run(async_op=True)
        works.extend(started if isinstance(started, list) else [started])

    def finish() -> None:
        while works:
            works.pop().wait()

    return start, finish


def barrier_of(group: dist.ProcessGroup, device: torch.device) -> Callable[[], object]:
    return partial(dist.barrier, group, device_ids=None if device.type == "cpu" else [device.index])
