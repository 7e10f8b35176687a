"""Host memory straight from the system. Python's mmap cannot ask for an address."""

import ctypes
import mmap
import os
import weakref
from ctypes import c_int, c_long, c_size_t, c_void_p

_HUGE_PAGES_FROM = 4 * 1024**2  # as NumPy does
_MAP_FAILED = c_void_p(-1).value

# The process's own functions, so that a library that watches them, to keep its registrations true, sees the calls.
_LIBC = ctypes.CDLL(None, use_errno=True)
_LIBC.mmap.restype = c_void_p
_LIBC.mmap.argtypes = [c_void_p, c_size_t, c_int, c_int, c_int, c_long]
_LIBC.munmap.argtypes = [c_void_p, c_size_t]
_LIBC.madvise.argtypes = [c_void_p, c_size_t, c_int]


class Pages:
    """Zeroed pages, at the address `at` if that is free. They last until `unmap`, or as long as this object."""

    def __init__(self, size_bytes: int, at: int = 0) -> None:
        size_bytes = max(size_bytes, 1)
        access, private = mmap.PROT_READ | mmap.PROT_WRITE, mmap.MAP_PRIVATE | mmap.MAP_ANONYMOUS
        self.address: int = _LIBC.mmap(at, size_bytes, access, private, -1, 0)
        if self.address == _MAP_FAILED:
            raise MemoryError(f"{size_bytes} bytes could not be mapped: {os.strerror(ctypes.get_errno())}")
        if size_bytes >= _HUGE_PAGES_FROM:
            _LIBC.madvise(self.address, size_bytes, mmap.MADV_HUGEPAGE)
        self.unmap = weakref.finalize(self, _LIBC.munmap, self.address, size_bytes)
