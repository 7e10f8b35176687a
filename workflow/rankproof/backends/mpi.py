"""An MPI library, through mpi4py."""

import re
from collections.abc import Callable, Sequence
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np
from mpi4py import MPI

from rankproof.backends.base import (
    Backend,
    Binding,
    Communicator,
    Memory,
    Operation,
    World,
    average,
    host_array,
    host_memory,
)
from rankproof.backends.mpi_world import split
from rankproof.model.case import Case
from rankproof.model.dtypes import ITEMSIZE
from rankproof.model.layout import starts
from rankproof.model.machine import mapped_libraries

_TYPES = {
    "int8": MPI.INT8_T,
    "uint8": MPI.UINT8_T,
    "int32": MPI.INT32_T,
    "int64": MPI.INT64_T,
    "float16": MPI.FLOAT16_T,
    "bfloat16": MPI.BFLOAT16_T,
    "float32": MPI.FLOAT,
    "float64": MPI.DOUBLE,
}
_OPS = {"sum": MPI.SUM, "prod": MPI.PROD, "min": MPI.MIN, "max": MPI.MAX, "avg": MPI.SUM}

Step = Callable[[], object]


class _Call:
    """One case's arguments, and the steps that make up its collective."""

    def __init__(self, comm: MPI.Intracomm, binding: Binding) -> None:
        self.comm, self.case, self.layout = comm, binding.case, binding.layout
        self.emulated: list[str] = []
        itemsize, address = ITEMSIZE[self.case.dtype], binding.memory.address
        self.send = host_array(address + binding.send_offset, self.layout.send_count * itemsize)
        self.recv = host_array(address + binding.recv_offset, self.layout.recv_count * itemsize)
        self.type = _TYPES[self.case.dtype]
        if not self.type:
            self.type = MPI.UINT16_T
            self.emulated.append(f"{self.case.dtype} sent as uint16")

    def steps(self) -> list[Step]:
        steps = self._collective()
        if self.case.op == "avg":
            self.emulated.append("avg as a sum, then a division")
            steps.append(partial(average, self.recv.view(self.case.dtype), self.comm.size))
        return steps

    def _collective(self) -> list[Step]:
        comm, case, layout = self.comm, self.case, self.layout
        root, is_root, op = case.root, comm.rank == case.root, _OPS.get(case.op, MPI.OP_NULL)
        send: Any = [self.send, self.type]
        recv: Any = [self.recv, self.type]
        split_send: Any = [self.send, (layout.send_counts, starts(layout.send_counts)), self.type]
        split_recv: Any = [self.recv, (layout.recv_counts, starts(layout.recv_counts)), self.type]
        source = MPI.IN_PLACE if case.in_place else send
        match case.collective:
            case "all_gather":
                return [partial(comm.Allgather, source, recv)]
            case "all_gather_v":
                return [partial(comm.Allgatherv, source, split_recv)]
            case "all_reduce":
                return [partial(comm.Allreduce, source, recv, op)]
            case "reduce_scatter" | "reduce_scatter_v":
                return self._reduce_scatter(source, send if case.in_place else recv, op)
            case "broadcast":
                if case.in_place:
                    return [partial(comm.Bcast, recv, root)]
                self.emulated.append("out of place by a copy on the root")
                if is_root:
                    return [partial(comm.Bcast, send, root), partial(np.copyto, self.recv, self.send)]
                return [partial(comm.Bcast, recv, root)]
            case "reduce":
                return [partial(comm.Reduce, source if is_root else send, recv if is_root else None, op, root)]
            case "gather":
                return [partial(comm.Gather, source if is_root else send, recv if is_root else None, root)]
            case "scatter":
                target = MPI.IN_PLACE if case.in_place and is_root else recv
                return [partial(comm.Scatter, send if is_root else None, target, root)]
            case "all_to_all":
                return [partial(comm.Alltoall, source, recv)]
            case "all_to_all_v":
                return [partial(comm.Alltoallv, split_send, split_recv)]
            case "send_recv" if case.in_place:
                return [partial(comm.Sendrecv_replace, recv, layout.send_to, source=layout.recv_from)]
            case "send_recv":
                return [partial(comm.Sendrecv, send, layout.send_to, recvbuf=recv, source=layout.recv_from)]
        return [comm.Barrier]

    def _reduce_scatter(self, source: Any, target: Any, op: MPI.Op) -> list[Step]:
        steps: list[Step] = [
            partial(self.comm.Reduce_scatter, source, target, self.layout.send_counts, op)
            if self.case.shares
            else partial(self.comm.Reduce_scatter_block, source, target, op)
        ]
        if self.case.in_place:
            self.emulated.append("the in-place result moved from the start of the buffer to the rank's shard")
            steps.append(partial(np.copyto, self.recv, self.send[: self.recv.size]))
        return steps


def _in_turn(steps: list[Step]) -> None:
    for step in steps:
        step()


class MpiCommunicator(Communicator):
    def __init__(self, comm: MPI.Intracomm) -> None:
        self._comm = comm

    def allocate(self, case: Case, size_bytes: int) -> Memory:
        return host_memory(size_bytes)

    def bind(self, binding: Binding) -> Operation:
        call = _Call(self._comm, binding)
        steps = call.steps()
        return Operation(
            steps[0] if len(steps) == 1 else partial(_in_turn, steps),
            self._comm.Barrier,
            emulated="; ".join(call.emulated),
            input_undefined=binding.case.in_place and binding.case.collective.startswith("reduce_scatter"),
        )

    def close(self) -> None:
        self._comm.Free()


class MpiBackend(Backend):
    def connect(self, members: Sequence[int], group: World | None) -> Communicator | None:
        comm = split(MPI.COMM_WORLD, members)
        return MpiCommunicator(comm) if comm else None

    def describe(self) -> dict[str, str]:
        name, version = MPI.get_vendor()
        paths = [
            path for path in mapped_libraries() if re.match(r"libmpi(ch|_abi|_cray|_gnu\w*)?\.so", Path(path).name)
        ]
        return {"library": f"{name} {'.'.join(map(str, version))}", "path": paths[0] if paths else ""}

    def unsupported(self, case: Case) -> str | None:
        if case.op and not _reduces(case.dtype, case.op):
            return f"{self.describe()['library']} cannot reduce {case.dtype}"
        if case.op == "avg" and case.dtype == "bfloat16":
            return "MPI has no avg, and rankproof does not emulate it in bfloat16"
        if case.count >= 2**31 and MPI.Get_version() < (4, 0):
            return f"{self.describe()['library']} has no counts of 2^31 or more, which came with MPI 4.0"
        return None

    def host_copies(self, case: Case) -> float:
        return 1.5 if case.op or case.in_place else 1.0


def _reduces(dtype: str, op: str) -> bool:
    """Only the 16-bit floats are optional; a refusal of any other type is a failure."""
    if ITEMSIZE[dtype] != 2 or not _TYPES[dtype]:
        return bool(_TYPES[dtype])
    try:
        _OPS[op].Reduce_local([bytearray(2), _TYPES[dtype]], [bytearray(2), _TYPES[dtype]])
    except MPI.Exception:
        return False
    return True
