"""A kernel library and its communicators."""

import ctypes
from collections.abc import Callable, Sequence
from ctypes import POINTER, byref, c_char_p, c_int32, c_uint64, c_void_p
from pathlib import Path

from rankproof.model.calls.layout import NO_PEER
from rankproof.native import abi


class KernelError(RuntimeError):
    """A kernel library failed, or was called wrongly."""


class UnsupportedError(KernelError):
    """The library does not have what was asked for."""


class KernelTimeoutError(KernelError, TimeoutError):
    """A peer did not arrive in time."""


class KernelMemoryError(KernelError, MemoryError):
    """Some rank had no room for an allocation."""


_ERRORS = {2: UnsupportedError, 3: KernelTimeoutError, 4: KernelMemoryError}
_ARGUMENTS: dict[str, list[type]] = {
    "rp_describe": [c_void_p],
    "rp_device_memory": [c_int32, POINTER(c_uint64), POINTER(c_uint64)],
    "rp_comm_create": [POINTER(abi.Bootstrap), POINTER(abi.Options), POINTER(c_void_p)],
    "rp_comm_destroy": [c_void_p],
    "rp_alloc": [c_void_p, c_uint64, POINTER(c_void_p)],
    "rp_free": [c_void_p, c_void_p],
    "rp_copy": [c_void_p, c_void_p, c_void_p, c_uint64, c_int32],
    "rp_run": [c_void_p, POINTER(abi.Call)],
    "rp_synchronize": [c_void_p],
    "rp_run_timed": [c_void_p, POINTER(abi.Call), POINTER(abi.Timing)],
}


class KernelLibrary:
    def __init__(self, path: Path) -> None:
        self.path = path
        self.c = ctypes.CDLL(str(path))
        if (version := self.c.rp_abi_version()) != abi.ABI_VERSION:
            raise KernelError(f"{path} has interface version {version}, not {abi.ABI_VERSION}")
        for name, arguments in _ARGUMENTS.items():
            getattr(self.c, name).argtypes = arguments
        self.c.rp_last_error.restype = self.c.rp_describe.restype = c_char_p

    def check(self, status: int) -> None:
        if status:
            raise _ERRORS.get(status, KernelError)(self.c.rp_last_error().decode(errors="replace"))

    def device_memory(self, local_rank: int) -> tuple[int, int]:
        """Bytes used and free."""
        used, free = c_uint64(), c_uint64()
        self.check(self.c.rp_device_memory(local_rank, used, free))
        return used.value, free.value


def make_call(
    collective: str,
    send: int = 0,
    recv: int = 0,
    count: int = 0,
    *,
    dtype: str = "uint8",
    op: str = "",
    algorithm: str = "auto",
    root: int = 0,
    registered: bool = False,
    in_place: bool = False,
    persistent: bool = False,
    send_counts: Sequence[int] = (),
    recv_counts: Sequence[int] = (),
    send_to: int = NO_PEER,
    recv_from: int = NO_PEER,
) -> abi.Call:
    """An rp_call; `send` and `recv` are addresses."""
    return abi.Call(
        abi.COLLECTIVE_CODES[collective],
        abi.ALGORITHM_CODES[algorithm],
        abi.DTYPE_CODES[dtype],
        abi.OP_CODES[op],
        root,
        registered * abi.REGISTERED | in_place * abi.IN_PLACE | persistent * abi.PERSISTENT,
        send_to,
        recv_from,
        send,
        recv,
        count,
        (c_uint64 * len(send_counts))(*send_counts) if send_counts else None,
        (c_uint64 * len(recv_counts))(*recv_counts) if recv_counts else None,
    )


class KernelComm:
    """A communicator over the ranks that `all_gather` spans: it takes our bytes and returns every rank's."""

    def __init__(
        self,
        library: KernelLibrary,
        rank: int,
        size: int,
        all_gather: Callable[[bytes], Sequence[bytes]],
        *,
        timeout_s: float,
        local_rank: int = 0,
        threads: int = 1,
        staging_bytes: int = 0,
    ) -> None:
        self.library, self.rank, self.size = library, rank, size
        self._all_gather = all_gather
        self._callback_error: BaseException | None = None
        # The library keeps these callbacks, so they must live as long as the communicator.
        self._bootstrap = abi.Bootstrap(
            rank,
            size,
            None,
            abi.AllGatherCallback(lambda _, send, recv, length: self._exchange(send, recv, length)),
            abi.BarrierCallback(lambda _: self._exchange(0, 0, 0)),
        )
        self.handle = c_void_p()
        options = abi.Options(timeout_s, local_rank, threads, staging_bytes)
        self.check(library.c.rp_comm_create(self._bootstrap, options, byref(self.handle)))

    def _exchange(self, send: int, recv: int, length: int) -> int:
        try:
            joined = b"".join(self._all_gather(ctypes.string_at(send, length) if length else b""))
            if length:
                ctypes.memmove(recv, joined, length * self.size)
        except BaseException as error:  # It cannot cross C; check raises it on the other side.
            self._callback_error = error
            return 1
        return 0

    def check(self, status: int) -> None:
        if status:
            error, self._callback_error = self._callback_error, None
            if error:
                raise error
            self.library.check(status)

    def describe(self) -> str:
        return str(self.library.c.rp_describe(self.handle).decode(errors="replace"))

    def allocate(self, size_bytes: int) -> int:
        memory = c_void_p()
        self.check(self.library.c.rp_alloc(self.handle, size_bytes, byref(memory)))
        return memory.value or 0

    def free(self, address: int) -> None:
        self.check(self.library.c.rp_free(self.handle, address))

    def copy_in(self, address: int, host_address: int, size_bytes: int) -> None:
        self.check(self.library.c.rp_copy(self.handle, address, host_address, size_bytes, abi.TO_LIBRARY))

    def copy_out(self, host_address: int, address: int, size_bytes: int) -> None:
        self.check(self.library.c.rp_copy(self.handle, host_address, address, size_bytes, abi.FROM_LIBRARY))

    def run(self, call: abi.Call) -> None:
        """Run a collective to its end."""
        self.check(self.library.c.rp_run(self.handle, call) or self.library.c.rp_synchronize(self.handle))

    def run_timed(self, call: abi.Call) -> tuple[float, float]:
        """Microseconds spent in a barrier, then in the collective."""
        timing = abi.Timing()
        self.check(self.library.c.rp_run_timed(self.handle, call, timing))
        return timing.wait_us, timing.run_us

    def close(self) -> None:
        handle, self.handle = self.handle, c_void_p()
        if handle:
            self.check(self.library.c.rp_comm_destroy(handle))
