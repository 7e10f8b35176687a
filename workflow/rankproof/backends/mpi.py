"""An MPI library. mpi4py starts it and makes communicators; the calls under test go straight to its C functions."""

import re
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import replace
from functools import cache, partial
from pathlib import Path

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
from rankproof.backends.mpi_forcing import forcing
from rankproof.backends.mpi_library import has_datatype, has_function, predefined, raise_error
from rankproof.backends.mpi_objects import CaseObjects
from rankproof.backends.mpi_world import split
from rankproof.backends.native import Channel, NativeOperation
from rankproof.model.case import THREAD_LEVELS, Case
from rankproof.model.elements import ELEMENTS, OPTIONAL_IN_MPI
from rankproof.model.machine import mapped_libraries
from rankproof.model.mpi_calls import LARGE_COUNT, MpiCall, Own, function_of, mpi_call, op_name
from rankproof.native.timer import Timer

_BARRIER = MpiCall("MPI_Barrier", (Own.COMMUNICATOR,))


class MpiCommunicator(Communicator):
    def __init__(self, comm: MPI.Intracomm, timer: Timer, objects: CaseObjects | None = None) -> None:
        self._comm, self._timer, self._objects = comm, timer, objects or CaseObjects(timer)
        self._channel = Channel(timer, self._objects.native(_BARRIER, comm))
        self._copy: MPI.Intracomm | None = None

    def allocate(self, case: Case, size_bytes: int) -> Memory:
        return host_memory(size_bytes)

    def bind(self, binding: Binding) -> Operation:
        case, rank = binding.case, self._comm.rank
        send, recv = (binding.memory.address + offset for offset in (binding.send_offset, binding.recv_offset))
        recv_bytes = binding.layout.recv_count * case.itemsize
        # A plain case is judged as on any other backend. Any other is judged just as MPI defines it.
        result_at_start = case.is_plain and case.in_place and case.collective.startswith("reduce_scatter")
        emulated, copies, divide = [], [], None
        if case.dtype in OPTIONAL_IN_MPI and not has_datatype(ELEMENTS[case.dtype].mpi_name):
            emulated.append(f"{case.dtype} sent as uint16")
            case = replace(case, dtype="uint16")
        if binding.case.is_plain and case.collective == "broadcast" and not case.in_place:
            emulated.append("out of place by a copy on the root")
            if rank == case.root:
                copies.append(self._timer.copy(recv, send, recv_bytes))
        if result_at_start:
            emulated.append("the in-place result moved from the start of the buffer to the rank's shard")
            copies.append(self._timer.copy(recv, send, recv_bytes))
        if case.op == "avg":
            emulated.append("avg as a sum, then a division")
            divide = partial(average, host_array(recv, recv_bytes).view(case.dtype), case.group_size)
        start, completions = self._objects.start_and_finish(mpi_call(case, rank), case.form, self._comm, send, recv)
        return NativeOperation(
            self._channel,
            [start],
            completions=completions,
            copies=copies,
            after=divide,
            emulated="; ".join(emulated),
            input_undefined=result_at_start,
        )

    @contextmanager
    def for_case(self, case: Case) -> Iterator[Communicator]:
        if case.algorithm == "auto":
            with self._with_objects(case):
                yield self
            return
        with forcing(case, self._timer) as timer:
            forced = MpiCommunicator(self._comm.Dup(), timer)
            with forced._with_objects(case):
                yield forced
        forced.close()

    @contextmanager
    def _with_objects(self, case: Case) -> Iterator[None]:
        """After an error nothing is freed: the other ranks may not have had it, and freeing would wait for them."""
        self._objects = CaseObjects(self._timer)
        self._objects.make(case, self._comm)
        yield
        self._objects.free()

    def relatives(self) -> dict[str, Communicator]:
        is_whole = self._comm.Compare(MPI.COMM_WORLD) == MPI.CONGRUENT
        self._copy = self._copy or (MPI.COMM_WORLD if is_whole else self._comm).Dup()
        comms = {"world": MPI.COMM_WORLD, "copy": self._copy} if is_whole else {"copy": self._copy}
        return {name: MpiCommunicator(comm, self._timer, self._objects) for name, comm in comms.items()}

    def close(self) -> None:
        if self._copy:
            self._copy.Free()
        self._comm.Free()


class MpiBackend(Backend):
    def connect(self, members: Sequence[int], group: World | None) -> Communicator | None:
        comm = split(MPI.COMM_WORLD, members)
        assert self.context.timer
        return MpiCommunicator(comm, Timer(self.context.timer, raise_error)) if comm else None

    def describe(self) -> dict[str, str]:
        paths = [
            path for path in mapped_libraries() if re.match(r"libmpi(ch|_abi|_cray|_gnu\w*)?\.so", Path(path).name)
        ]
        return {"library": _library_name(), "path": paths[0] if paths else "", "thread_level": _granted_level()}

    def unsupported(self, case: Case) -> str | None:
        if THREAD_LEVELS.index(granted := _granted_level()) < THREAD_LEVELS.index(case.thread_level):
            return f"{_library_name()} was asked for the thread level {case.thread_level}, and granted only {granted}"
        if case.op and not _reduces(case.dtype, case.op):
            return f"{_library_name()} cannot reduce {case.dtype}"
        if case.op == "avg" and case.dtype == "bfloat16":
            return "MPI has no avg, and rankproof does not emulate it in bfloat16"
        if case.count >= LARGE_COUNT and MPI.Get_version() < (4, 0):
            return f"{_library_name()} has no counts of 2^31 or more, which came with MPI 4.0"
        if not has_function(function := function_of(case)[0]):
            return f"{_library_name()} has no {function}"
        return None

    def host_scratch(self, case: Case) -> float:
        return 0.5 if case.op or case.in_place else 0.0


def _library_name() -> str:
    name, version = MPI.get_vendor()
    return f"{name} {'.'.join(map(str, version))}"


@cache
def _granted_level() -> str:
    return next(level for level in THREAD_LEVELS if predefined(f"MPI_THREAD_{level.upper()}") == MPI.Query_thread())


def _reduces(dtype: str, op: str) -> bool:
    """Only the 16-bit floats are optional; a refusal of any other type is a failure."""
    if dtype not in OPTIONAL_IN_MPI:
        return True
    if not has_datatype(ELEMENTS[dtype].mpi_name):
        return False
    datatype = predefined(ELEMENTS[dtype].mpi_name)
    try:
        predefined(op_name(op)).Reduce_local([bytearray(2), datatype], [bytearray(2), datatype])
    except MPI.Exception:
        return False
    return True
