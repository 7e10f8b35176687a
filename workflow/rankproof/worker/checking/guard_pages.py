"""Host memory in which each of two buffers can end at a guard page, or begin at one."""

import mmap
import weakref
from ctypes import Structure, addressof, byref, c_uint64, c_void_p

from rankproof.backends.memory import HostMemory
from rankproof.native.executor import Executor
from rankproof.programs.placing import GUARD_BYTES, aligned

_GUARD_PAGES_BYTES = 1024**2  # they take no memory


class _Guarded(Structure):
    _fields_ = (("guards", c_void_p * 3), ("guard_bytes", c_uint64), ("noted_by_the_executor", c_uint64 * 3))


class GuardedMemory(HostMemory):
    def __init__(self, executor: Executor, first_bytes: int, second_bytes: int = 0) -> None:
        """Each room holds a buffer of so many bytes, with guard bytes on its other side."""
        first, second = (aligned(size + GUARD_BYTES, mmap.PAGESIZE) for size in (first_bytes, second_bytes))
        super().__init__(first + second + 3 * _GUARD_PAGES_BYTES)
        guards = 0, _GUARD_PAGES_BYTES + first, 2 * _GUARD_PAGES_BYTES + first + second
        self.rooms = (_GUARD_PAGES_BYTES, guards[1]), (guards[1] + _GUARD_PAGES_BYTES, guards[2])  # as offsets
        self._guarded = _Guarded(tuple(self.address + guard for guard in guards), _GUARD_PAGES_BYTES)
        self.watch = addressof(self._guarded)
        self._unwatch = weakref.finalize(self, executor.c.rp_unwatch, byref(self._guarded))
        if executor.c.rp_watch(byref(self._guarded)):
            raise OSError("the system refused to make guard pages")

    def release(self) -> None:
        self._unwatch()
        super().release()
