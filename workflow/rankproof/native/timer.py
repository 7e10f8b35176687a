"""The native timer: it makes C calls and reads the clock, with no Python in between."""

import ctypes
import struct
from collections.abc import Callable, Sequence
from ctypes import c_int64, c_uint64, c_void_p
from pathlib import Path
from typing import Any, NamedTuple

from rankproof.model.shapes import Shape

_MOST_ARGUMENTS = 12
_STEP = struct.Struct(f"{1 + _MOST_ARGUMENTS}q")


class NativeCall(NamedTuple):
    """A call of a C function that returns 0 on success."""

    name: str
    step: bytes  # as the timer reads it
    owner: object = None  # of the memory that the arguments point to
    may_stop: bool = False  # another status is no error, and just ends the list


def native_call(function: Any, *arguments: int, owner: object = None) -> NativeCall:
    """`function` is from a ctypes library. Each argument is an integer, a handle or an address."""
    spare = [0] * (_MOST_ARGUMENTS - len(arguments))
    address = c_void_p.from_buffer(function).value
    return NativeCall(function.__name__, _STEP.pack(address, *arguments, *spare), owner)


READ_CLOCK = NativeCall("the clock", bytes(_STEP.size))

Failure = Callable[[str, int], None]  # raises the error for a function's name and status


class Timer:
    def __init__(self, path: Path, fail: Failure) -> None:
        self._c = ctypes.CDLL(str(path))
        self._run = self._c.rp_timer_run
        self._run.argtypes = [c_void_p, c_uint64, c_void_p, c_void_p]
        self._fail = fail
        self.user_op = c_void_p.from_buffer(self._c.rp_user_op).value or 0  # its address

    def set_user_op(self, itemsize: int, shape: Shape, *, commutes: bool) -> None:
        numbers = itemsize, shape.size, shape.extent, shape.start, shape.stride
        self._c.rp_user_op_set(*map(c_int64, numbers), commutes)

    def copy(self, to: int, source: int, size_bytes: int) -> NativeCall:
        return native_call(self._c.rp_timer_copy, to, source, size_bytes)

    def run(self, calls: Sequence[NativeCall]) -> list[int]:
        """Make the calls in turn. Returns the nanoseconds at each READ_CLOCK that was reached."""
        readings, failed = (c_int64 * calls.count(READ_CLOCK))(), c_uint64()
        if status := self._run(b"".join([call.step for call in calls]), len(calls), readings, ctypes.byref(failed)):
            if calls[failed.value].may_stop:
                return readings[: calls[: failed.value].count(READ_CLOCK)]
            self._fail(calls[failed.value].name, status)
        return readings[:]
