"""Our own kernels, through the C interface."""

from collections.abc import Sequence
from ctypes import addressof

from rankproof.backends.base import Backend, Binding, BoundCall, Communicator, Context, World
from rankproof.backends.memory import HostMemory, Memory
from rankproof.model.case import Case
from rankproof.native import abi
from rankproof.native.executor import NativeCall, native_call
from rankproof.native.kernels import KernelComm, KernelLibrary, make_call


class RegisteredMemory(Memory):
    """Memory from rp_alloc."""

    def __init__(self, comm: KernelComm, size_bytes: int) -> None:
        super().__init__(comm.allocate(size_bytes), size_bytes)
        self.comm = comm

    def release(self) -> None:
        self.comm.free(self.address)


class MirroredMemory(RegisteredMemory):
    """Device memory, checked through a copy on the host."""

    def __init__(self, comm: KernelComm, size_bytes: int) -> None:
        super().__init__(comm, size_bytes)
        self._mirror = HostMemory(size_bytes)
        self.view = self._mirror.address

    def publish(self) -> None:
        self.comm.copy_in(self.address, self.view, self.size_bytes)

    def retrieve(self) -> None:
        self.comm.copy_out(self.view, self.address, self.size_bytes)

    def release(self) -> None:
        super().release()
        self._mirror.release()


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
        self._wait = native_call(backend.library.c.rp_synchronize, self.comm.handle.value or 0)

    def allocate(self, case: Case, size_bytes: int) -> Memory:
        return self._backend.allocate(self.comm, case, size_bytes)

    def bind(self, binding: Binding) -> BoundCall:
        (case, layout, *_), address = binding.operation, binding.memory.address
        send_offset, recv_offset = binding.packed_offsets()
        is_from_library = isinstance(binding.memory, RegisteredMemory)
        call = make_call(
            case.collective,
            address + send_offset,
            address + recv_offset,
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
        return BoundCall(
            [native_call(self.comm.library.c.rp_run, self.comm.handle.value or 0, addressof(call), owner=call)],
            barrier=self._timed(nothing),
            wait=[self._wait],
            self_timed=self._timed(call),  # on a device, that takes the device's clock
            timer="native",
        )

    def _timed(self, call: abi.Call) -> NativeCall:
        timing = abi.Timing()
        arguments = self.comm.handle.value or 0, addressof(call), addressof(timing)
        return native_call(self.comm.library.c.rp_run_timed, *arguments, owner=(call, timing))

    def fail(self, function: str, status: int) -> None:
        self.comm.check(status)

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
        return RegisteredMemory(comm, size_bytes) if case.buffers == "registered" else HostMemory(size_bytes)
