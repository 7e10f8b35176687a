"""What the worker asks of a library under test."""

import ctypes
import time
from abc import ABC, abstractmethod
from collections.abc import Callable, Iterable, Sequence
from contextlib import AbstractContextManager, nullcontext
from dataclasses import dataclass
from functools import reduce
from pathlib import Path
from typing import Any, Self, TypeVar

import numpy as np

from rankproof.model.backends import BackendSpec
from rankproof.model.case import Case
from rankproof.model.layout import Layout
from rankproof.native.checker import Checker
from rankproof.native.pages import Pages
from rankproof.native.timer import NativeCall

ALIGNMENT = 256

Value = TypeVar("Value")


class World(ABC):
    """The ranks of a launch, and a side channel between them. No verdict travels over it."""

    rank: int
    size: int

    @abstractmethod
    def exchange(self, value: Any) -> list[Any]:
        """Every rank's value, in rank order. It grows with the ranks, so a case uses `merge`."""

    def merge(self, value: Value, join: Callable[[Value, Value], Value]) -> Value:
        """All ranks' values joined in rank order, the same on every rank. `join` must be associative."""
        merged: Value = reduce(join, self.exchange(value))
        return merged

    def meet(self) -> None:
        """Returns once every rank has called it."""
        self.merge(None, lambda *_: None)

    @abstractmethod
    def subgroup(self, members: Sequence[int]) -> "World | None":
        """All ranks call this; those outside the group get None."""

    def describe(self) -> dict[str, str]:
        return {}

    def close(self) -> None:  # noqa: B027
        """Leave in good order."""


@dataclass(frozen=True)
class Context:
    """What a rank knows when it opens a backend."""

    spec: BackendSpec
    world: World
    library: Path | None  # the built kernel library, if the backend has one
    local_rank: int
    threads: int  # cores this rank may use; 0 when ranks outnumber cores
    timeout_s: float
    timer: Path | None = None  # the built library that holds the native timer
    device_checker: Path | None = None  # the spec's, if it could be built


class Memory:
    """One rank's room for a case. The library is given `address`; the checker works at `view`.

    The two are the same for host memory. Otherwise the view is a host mirror, which `publish` and `retrieve` keep
    in step, or device memory with a `checker` that runs there.
    """

    checker: Checker | None = None

    def __init__(self, address: int, size_bytes: int, owner: object = None) -> None:
        self.address = self.view = address
        self.size_bytes = size_bytes
        self._owner = owner

    def read(self, offset: int, length: int) -> bytes:
        return ctypes.string_at(self.view + offset, length)

    def write(self, offset: int, data: bytes) -> None:
        ctypes.memmove(self.view + offset, data, len(data))

    def publish(self) -> None:
        """Hand the view's contents to the library."""

    def retrieve(self) -> None:
        """Bring what the library left back to the view."""

    def stray_elements(self) -> int:
        """Elements changed in the gaps of a strided buffer."""
        return 0

    def remap(self) -> bool:
        """Give the pages back to the system and take new ones, at the same address if it is free; or return False."""
        return False

    def release(self) -> None:
        """All ranks of the group call this."""
        self._owner = None


class _HostMemory(Memory):
    def __init__(self, size_bytes: int) -> None:
        self._pages = Pages(size_bytes)
        super().__init__(self._pages.address, size_bytes)

    def remap(self) -> bool:
        self._pages.unmap()
        self._pages = Pages(self.size_bytes, at=self.address)
        self.address = self.view = self._pages.address
        return True

    def release(self) -> None:
        self._pages.unmap()


def host_memory(size_bytes: int) -> Memory:
    return _HostMemory(size_bytes)


def host_array(address: int, size_bytes: int) -> np.ndarray:
    """The bytes at an address, without a copy."""
    return np.frombuffer(memoryview((ctypes.c_uint8 * size_bytes).from_address(address)), np.uint8)


def average(sums: np.ndarray, ranks: int) -> None:
    """Turn sums into averages, in place; integers go toward zero."""
    if sums.dtype.kind == "f":
        sums /= ranks
    else:
        sums -= np.fmod(sums, ranks)
        sums //= ranks


@dataclass(frozen=True)
class Binding:
    """A case on one rank, placed in memory. Offsets are in bytes."""

    case: Case
    layout: Layout
    memory: Memory
    send_offset: int
    recv_offset: int


Step = Callable[[], object]
Times = tuple[float, float]  # microseconds spent in a barrier, then in the collective


def in_turn(steps: Iterable[Step | None]) -> Step:
    """One step that takes all those given."""
    present = [step for step in steps if step]

    def take_all() -> None:
        for step in present:
            step()

    return present[0] if len(present) == 1 else take_all


class Operation:
    """A collective bound to its buffers. The attribute `run` takes every step, and returns when the result is there.

    The argument `run` is the library's call. Where that only starts the work, `wait` sees it to its end.
    `finish` does so for this call alone, where several can be in flight.
    `before` and `after` are our own work in an emulation, such as a copy, and are never timed.
    """

    timer = "python"

    def __init__(
        self,
        run: Step,
        barrier: Step,
        *,
        finish: Step | None = None,
        wait: Step | None = None,
        before: Step | None = None,
        after: Step | None = None,
        emulated: str = "",
        input_undefined: bool = False,
    ) -> None:
        self._start, self._wait, self._before, self._after = run, wait, before, after
        self._finish, self._to_its_end = finish, in_turn([run, finish, wait])
        self.run = in_turn([before, run, finish, wait, after])
        self.barrier = barrier
        self.emulated = emulated  # what we do for the library, since it lacks the feature
        self.input_undefined = input_undefined  # the library is allowed to overwrite this rank's input

    def run_timed(self) -> Times:
        if self._before:
            self._before()
        arrived = time.perf_counter_ns()
        self.barrier()
        started = time.perf_counter_ns()
        self._to_its_end()
        ended = time.perf_counter_ns()
        if self._after:
            self._after()
        return (started - arrived) / 1e3, (ended - started) / 1e3

    def time_series(self, most: int, between: Sequence[NativeCall]) -> list[Times]:
        """Time the call once. One made from C goes on, up to `most` times, for as long as the calls `between` pass."""
        return [self.run_timed()]

    def followed_by(self, others: Sequence[Self]) -> "Operation":
        """One operation that makes all these calls back to back, and waits once."""
        batch = [self, *others]
        return Operation(
            in_turn(operation._start for operation in batch),
            self.barrier,
            finish=in_turn(operation._finish for operation in reversed(batch)) if self._finish else None,
            wait=self._wait,
            before=in_turn(operation._before for operation in batch),
            after=in_turn(operation._after for operation in batch),
        )


class Communicator(ABC):
    """The library's own handle on the world, or on a subgroup."""

    shares_device = False  # with another rank, which makes its times no measure of the library

    @abstractmethod
    def allocate(self, case: Case, size_bytes: int) -> Memory:
        """All ranks of the group ask for the same size."""

    @abstractmethod
    def bind(self, binding: Binding) -> Operation: ...

    def for_case(self, case: Case) -> AbstractContextManager["Communicator"]:
        """The handle to run a case on, with the library set up for its algorithm. All ranks of the group call this."""
        return nullcontext(self)

    def relatives(self) -> dict[str, "Communicator"]:
        """Other handles on the same ranks, `world` or `copy`, that can bind this one's memory. All ranks call this."""
        return {}

    def describe(self) -> dict[str, str]:
        return {}

    def close(self) -> None:  # noqa: B027
        """Release the library's resources."""


class Backend(ABC):
    def __init__(self, context: Context) -> None:
        self.context = context

    @abstractmethod
    def connect(self, members: Sequence[int], group: World | None) -> Communicator | None:
        """All ranks call this; those outside the group have no `group` and get None."""

    @abstractmethod
    def describe(self) -> dict[str, str]:
        """The `library` that this rank really loaded, its `path`, and anything else worth recording."""

    def unsupported(self, case: Case) -> str | None:
        """Why the library cannot run the case; the same on every rank."""
        return None

    def device_memory(self) -> tuple[int, int] | None:
        """Bytes used and free, if the buffers are on a device."""
        return None

    def host_copies(self, case: Case) -> float:
        """Host memory that a case takes, as a multiple of all its buffers, with their mirrors."""
        return 1.0

    def host_scratch(self, case: Case) -> float:
        """Host memory that the library takes during a call, as a multiple of that one call's buffers."""
        return 0.0

    def is_timeout(self, error: Exception) -> bool:
        """Whether the error is the library's own timeout."""
        return isinstance(error, TimeoutError)
