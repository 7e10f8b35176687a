"""Planting faults around a real call. Nothing here is visible to the checker but their effects."""

import os
import resource
import signal
import threading
import time
from collections.abc import Callable
from functools import partial
from typing import TypeVar

import numpy as np

from rankproof.backends.base import Binding, Operation, Times
from rankproof.model.dtypes import ITEMSIZE
from rankproof.model.faults import CONDITION_FAULTS
from rankproof.model.launch import Fault
from rankproof.model.layout import NO_PEER
from rankproof.worker.progress import Progress
from rankproof.worker.values import combine, decode, encode, neutral

Result = TypeVar("Result")

_STRIKING_CALL = 2  # a process fault waits until the case is under way
_MOST_LEAKED_MIB = 200


def strike_process(fault: Fault | None, rank: int) -> None:
    """Hang, crash or leave, if that is the fault and this is its rank."""
    match fault.fault if fault and fault.rank == rank else None:
        case "hang":
            threading.Event().wait()
        case "crash":
            resource.setrlimit(resource.RLIMIT_CORE, (0, 0))
            signal.signal(signal.SIGSEGV, signal.SIG_DFL)
            print("rankproof: planted crash", flush=True)
            signal.raise_signal(signal.SIGSEGV)
        case "exit":
            os._exit(0)


class Saboteur:
    """Plants a fault in the calls of one case, and remembers them. `rank` is of the world."""

    def __init__(self, fault: Fault, rank: int, progress: Progress) -> None:
        self.fault, self.rank, self.progress = fault, rank, progress
        self.calls = 0
        self.previous_output = b""
        self.leaked: list[bytes] = []

    def around(self, operation: Operation, binding: Binding, condition: str) -> Operation:
        if self.fault.fault in CONDITION_FAULTS and CONDITION_FAULTS[self.fault.fault] != condition:
            return operation
        return _Sabotaged(operation, _Strike(binding, self), self.fault)


class _Sabotaged(Operation):
    def __init__(self, operation: Operation, strike: "_Strike", fault: Fault) -> None:
        run = partial(strike.around, operation.run)
        super().__init__(run, operation.barrier, emulated=operation.emulated, input_undefined=operation.input_undefined)
        self._operation, self._strike, self._fault = operation, strike, fault
        self.timer = operation.timer

    def run_timed(self) -> Times:
        # A slow link costs time inside the call, so the clock must go around the fault too.
        if self._fault.peer is not None or self._fault.fault == "skip_call":
            return super().run_timed()
        times = self._strike.around(self._operation.run_timed)
        assert times
        return times


class _Strike:
    """What the fault does to the buffers of one call."""

    def __init__(self, binding: Binding, saboteur: Saboteur) -> None:
        self._binding, self._memory = binding, binding.memory
        self._saboteur, self._fault, self._rank = saboteur, saboteur.fault, saboteur.rank
        self._itemsize = ITEMSIZE[binding.case.dtype]
        self._input = (binding.send_offset, binding.layout.send_count * self._itemsize)
        self._output = (binding.recv_offset, binding.layout.recv_count * self._itemsize)

    def around(self, call: Callable[[], Result]) -> Result | None:
        fault, saboteur = self._fault.fault, self._saboteur
        saboteur.calls += 1
        if fault == "skip_call":
            return None
        if fault == "deadlock":
            saboteur.progress.waiting(self._binding.case.collective)
            threading.Event().wait()
        if saboteur.calls == _STRIKING_CALL:
            strike_process(self._fault, self._rank)
        if fault == "delay" and self._is_delayed():
            time.sleep(self._fault.delay_ms / 1000)
        if self._rank != self._fault.rank or fault == "delay":
            return call()
        if fault == "leak" and saboteur.calls <= _MOST_LEAKED_MIB:
            saboteur.leaked.append(b"\1" * 1024**2)
        if fault in ("drop_rank", "double_rank"):
            return self._miscount(call)
        result = call()
        self._memory.retrieve()
        self._spoil()
        self._memory.publish()
        return result

    def _is_delayed(self) -> bool:
        if self._fault.peer is None:
            return self._rank == self._fault.rank
        source = self._binding.layout.recv_from
        pair = {self._fault.rank, self._fault.peer}
        return source != NO_PEER and {self._rank, self._binding.case.members[source]} == pair

    def _miscount(self, call: Callable[[], Result]) -> Result:
        """Hand the library an input that counts for nothing, or for two, and put the honest one back."""
        memory, dtype, op = self._memory, self._binding.case.dtype, self._binding.case.op
        honest = memory.read(*self._input)
        values = decode(honest, dtype)
        if self._fault.fault == "drop_rank":
            values = np.full_like(values, neutral(op, dtype))
        else:
            values = combine(op)(values, values)
        memory.write(self._input[0], encode(values, dtype))
        memory.publish()
        result = call()
        memory.retrieve()
        output = memory.read(*self._output)
        memory.write(self._input[0], honest)
        memory.write(self._output[0], output)  # in place, it lay within the input
        memory.publish()
        return result

    def _spoil(self) -> None:
        memory, itemsize, (start, size) = self._memory, self._itemsize, self._output
        match self._fault.fault:
            case fault if fault == "flip_bit" or fault in CONDITION_FAULTS:
                self._flip_last(*self._output)
            case "intermittent" if self._saboteur.calls % 20 == 7:
                self._flip_last(*self._output)
            case "clobber_input":
                self._flip_last(*self._input)
            case "overrun":
                self._flip_last(start, size + itemsize)
            case "swap_shards":
                lengths = [segment.length * itemsize for segment in self._binding.layout.segments if segment.length]
                first, second = lengths[:2] if len(lengths) > 1 else [size // itemsize // 2 * itemsize] * 2
                memory.write(start, memory.read(start + first, second) + memory.read(start, first))
            case "shift" if size:
                memory.write(start + itemsize, memory.read(start, size - itemsize))
            case "stale":
                fresh = memory.read(start, size)
                memory.write(start, self._saboteur.previous_output)
                self._saboteur.previous_output = fresh

    def _flip_last(self, start: int, size: int) -> None:
        """Flip the lowest bit of a buffer's last element."""
        if size:
            last = start + size - self._itemsize
            self._memory.write(last, bytes([self._memory.read(last, 1)[0] ^ 1]))
