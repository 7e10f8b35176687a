"""The executor of kernels/executor: it runs steps with no Python between them."""

import ctypes
from array import array
from collections.abc import Callable, Sequence
from ctypes import CFUNCTYPE, POINTER, Structure, c_double, c_int, c_int64, c_ubyte, c_uint64, c_void_p
from enum import IntEnum
from pathlib import Path
from typing import Any, NamedTuple

from rankproof.model.calls.shapes import Shape
from rankproof.native.checker import Checker, Data, Functions

PATTERN_BYTES = 509
SHOWN_ELEMENTS = 32
_END = array("q", [0] * 13)

_NAMES: dict[int, str] = {}  # of functions, by their addresses


class DamageKind(IntEnum):
    WRONG_RESULT = 0
    CHANGED_INPUT = 1
    STRAY_WRITE = 2
    GUARD_READ = 3
    GUARD_WRITE = 4


class Damage(Structure):
    _fields_ = (
        *((name, c_int64) for name in ("kind", "tag", "iteration", "count", "block", "first")),
        ("elements", c_ubyte * (SHOWN_ELEMENTS * 32)),
    )


Report = CFUNCTYPE(None, POINTER(Damage))


class State(Structure):
    _fields_ = (
        ("data", Data),
        ("checker", Functions),
        ("progress", c_void_p),
        ("report", Report),
        ("patterns", ctypes.c_char_p),
        ("sample", c_void_p),
        ("digest", c_uint64),
        ("worst_error", c_double),
        ("dropped_nan", c_uint64),
    )


class NativeCall(NamedTuple):
    """A call of a C function that returns 0 on success."""

    words: tuple[int, ...]  # the function's address, the count of its arguments, and those
    owner: object = None  # of the memory that they point to


Call = NativeCall | Callable[[], object]  # the executor calls back for Python's
Fail = Callable[[str, int], None]  # raises the error for a library function's name and status


def function_address(function: Any) -> int:
    """`function` is from a ctypes library."""
    address = c_void_p.from_buffer(function).value or 0
    _NAMES[address] = function.__name__
    return address


def native_call(function: Any, *arguments: int, owner: object = None) -> NativeCall:
    """Each argument is an integer, a handle or an address."""
    return NativeCall((function_address(function), len(arguments), *arguments), owner)


def packed_steps(words: Sequence[int]) -> array:
    return array("q", words) + _END


class _StepAddresses:
    """Those of the executor's own steps, under their names without `rp_`."""

    def __init__(self, library: ctypes.CDLL) -> None:
        self._library = library

    def __getattr__(self, name: str) -> int:
        vars(self)[name] = address = function_address(self._library[f"rp_{name}"])
        return address


class Executor:
    """It lies in the same library as the host's checker."""

    def __init__(self, path: Path) -> None:
        self.checker = Checker(path)
        self.c = self.checker.c
        self.c.rp_execute.argtypes = [c_void_p, c_uint64, POINTER(c_void_p)]
        self.c.rp_user_op_set.argtypes = [c_int64] * 6
        self.step = _StepAddresses(self.c)

    def set_user_op(self, itemsize: int, shape: Shape, *, commutes: bool) -> None:
        self.c.rp_user_op_set(itemsize, shape.size, shape.extent, shape.start, shape.stride, commutes)

    def run(self, words: Sequence[int], fail: Fail, rounds: int = 1) -> None:
        steps, failed = packed_steps(words), c_void_p()
        if status := self.c.rp_execute(steps.buffer_info()[0], rounds, failed):
            fail(_NAMES.get(failed.value or 0, ""), status)


def calling_back(work: Callable[[], object], errors: list[BaseException]) -> NativeCall:
    """An error cannot cross C, so it is put in the list, and ends the steps."""

    def guarded() -> int:
        try:
            work()
        except BaseException as error:
            errors.append(error)
            return 1
        return 0

    callback = CFUNCTYPE(c_int)(guarded)
    return NativeCall((c_void_p.from_buffer(callback).value or 0, 0), callback)
