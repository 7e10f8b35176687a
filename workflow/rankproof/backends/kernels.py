"""Our own kernels, through the C interface."""

from collections.abc import Sequence
from ctypes import addressof

from rankproof.backends.base import (
    Backend,
    Binding,
    Communicator,
    Context,
    Memory,
    Operation,
    Times,
    World,
    host_memory,
)
from rankproof.backends.native import Channel, NativeOperation
from rankproof.model.case import Case
from rankproof.native import abi
from rankproof.native.kernels import KernelComm, KernelLibrary, make_call
from rankproof.native.timer import READ_CLOCK, NativeCall, Timer, native_call


class RegisteredMemory(Memory):
    """Memory from rp_alloc."""

    def __init__(self, comm: KernelComm, size_bytes: int) -> None:
        super().__init__(comm.allocate(size_bytes), size_bytes)
        self.comm = comm

    def release(self) -> None:
        self.comm.free(self.address)
        super().release()


class MirroredMemory(RegisteredMemory):
    """Device memory, checked through a copy on the host."""

    def __init__(self, comm: KernelComm, size_bytes: int) -> None:
        super().__init__(comm, size_bytes)
        self._owner = mirror = host_memory(size_bytes)
        self.view = mirror.address

    def publish(self) -> None:
        self.comm.copy_in(self.address, self.view, self.size_bytes)

    def retrieve(self) -> None:
        self.comm.copy_out(self.view, self.address, self.size_bytes)


def _timed_call(comm: KernelComm, call: abi.Call, timing: abi.Timing) -> NativeCall:
    arguments = comm.handle.value or 0, addressof(call), addressof(timing)
    return native_call(comm.library.c.rp_run_timed, *arguments, owner=(call, timing))


class KernelOperation(NativeOperation):
    """The library times an isolated call itself, since on a device that takes the device's clock."""

    def __init__(self, channel: Channel, comm: KernelComm, call: abi.Call) -> None:
        start = native_call(comm.library.c.rp_run, comm.handle.value or 0, addressof(call), owner=call)
        super().__init__(channel, [start])
        self._comm, self._call = comm, call

    def time_series(self, most: int, between: Sequence[NativeCall]) -> list[Times]:
        timings = [abi.Timing() for _ in range(most)]
        calls: list[NativeCall] = []
        for timing in timings:
            calls += [*between, _timed_call(self._comm, self._call, timing), READ_CLOCK]
        made = len(self._channel.timer.run(calls[len(between) :]))
        return [(timing.wait_us, timing.run_us) for timing in timings[:made]]


class KernelCommunicator(Communicator):
    def __init__(self, backend: "KernelBackend", group: World) -> None:
        self._backend = backend
        context = backend.context
        self.comm = KernelComm(
            backend.library,
            group.rank,
            group.size,
            group.exchange,
            timeout_s=context.timeout_s,
            local_rank=context.local_rank,
            threads=context.threads,
        )
        assert context.timer
        self._timer = Timer(context.timer, lambda _, status: self.comm.check(status))
        self._wait = native_call(backend.library.c.rp_synchronize, self.comm.handle.value or 0)

    def allocate(self, case: Case, size_bytes: int) -> Memory:
        return self._backend.allocate(self.comm, case, size_bytes)

    def bind(self, binding: Binding) -> Operation:
        case, layout, address = binding.case, binding.layout, binding.memory.address
        is_from_library = isinstance(binding.memory, RegisteredMemory)
        call = make_call(
            case.collective,
            address + binding.send_offset,
            address + binding.recv_offset,
            0 if case.shares else layout.count,
            dtype=case.dtype,
            op=case.op,
            # Another library's own algorithms are forced through its environment.
            algorithm="auto" if self._backend.context.spec.has_library_algorithms else case.algorithm,
            root=case.root,
            registered=is_from_library,
            in_place=case.in_place,
            persistent=case.form == "persistent",
            send_counts=layout.send_counts,
            recv_counts=layout.recv_counts,
            send_to=layout.send_to,
            recv_from=layout.recv_from,
        )
        # Not every library has a barrier among its collectives, but each has one before a timed call.
        nothing = make_call("all_gather", address, address, registered=is_from_library)
        channel = Channel(self._timer, _timed_call(self.comm, nothing, abi.Timing()), (self._wait,))
        return KernelOperation(channel, self.comm, call)

    def describe(self) -> dict[str, str]:
        return {"device": self.comm.describe()}

    def close(self) -> None:
        self.comm.close()


class KernelBackend(Backend):
    """Any library behind the C interface. Its memory is taken to be a device's."""

    def __init__(self, context: Context) -> None:
        super().__init__(context)
        assert context.library
        self.library = KernelLibrary(context.library)

    def connect(self, members: Sequence[int], group: World | None) -> Communicator | None:
        return KernelCommunicator(self, group) if group else None

    def allocate(self, comm: KernelComm, case: Case, size_bytes: int) -> Memory:
        return MirroredMemory(comm, size_bytes)

    def describe(self) -> dict[str, str]:
        return {"library": f"rankproof {self.context.spec.library} kernels", "path": str(self.library.path)}

    def device_memory(self) -> tuple[int, int] | None:
        used, free = self.library.device_memory(self.context.local_rank)
        return (used, free) if used or free else None

    def host_copies(self, case: Case) -> float:
        return 2.0 if self.context.spec.simulated else 1.0


class HostBackend(KernelBackend):
    def allocate(self, comm: KernelComm, case: Case, size_bytes: int) -> Memory:
        return RegisteredMemory(comm, size_bytes) if case.buffers == "registered" else host_memory(size_bytes)
