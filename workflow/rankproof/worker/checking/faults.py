"""Planting faults around a real call. Nothing here is visible to the checker but their effects."""

import os
import resource
import signal
import threading
import time
from collections.abc import Sequence
from functools import partial

import numpy as np

from rankproof.backends.base import Binding, BoundCall
from rankproof.model.calls.faults import CONDITION_FAULTS
from rankproof.model.calls.layout import NO_PEER
from rankproof.model.launch import Fault
from rankproof.programs.buffers import Block
from rankproof.worker.checking.values import COMBINERS, neutral, numpy_type
from rankproof.worker.progress import Progress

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

    def around(self, call: BoundCall, binding: Binding, condition: str) -> BoundCall:
        if self.fault.fault in CONDITION_FAULTS and CONDITION_FAULTS[self.fault.fault] != condition:
            return call
        if self.fault.fault == "skip_call":
            return call._replace(start=(), finish=(), before=(), after=(), self_timed=None)
        if self.fault.fault == "delay" and self.fault.peer is not None:  # a slow link costs time inside the call
            delay = [partial(time.sleep, self.fault.delay_ms / 1000)] if self._uses_the_link(binding) else []
            return call._replace(start=(*delay, *call.start), self_timed=None)
        strike = _Strike(binding, self)
        return call._replace(before=(strike.before, *call.before), after=(*call.after, strike.after))

    def _uses_the_link(self, binding: Binding) -> bool:
        source, members = binding.operation.layout.recv_from, binding.operation.case.members
        return source != NO_PEER and {self.rank, members[source]} == {self.fault.rank, self.fault.peer}


class _Elements:
    """Those of some blocks of a buffer, as if they lay side by side."""

    def __init__(self, binding: Binding, offset: int, blocks: Sequence[Block]) -> None:
        self._memory, self._offset, self._blocks = binding.memory, offset, blocks
        self._itemsize = binding.operation.case.itemsize

    def _spanned(self, block: Block) -> tuple[int, np.ndarray, np.ndarray]:
        """The offset of the memory that the block reaches, a copy of that, and the block's elements in the copy."""
        (lowest, end), shape, itemsize = block.shape.reach(block.length), block.shape, self._itemsize
        offset = self._offset + (block.at + lowest) * itemsize
        copy = np.frombuffer(bytearray(self._memory.read(offset, (end - lowest) * itemsize)), np.uint8)
        strides, start = (shape.extent * itemsize, shape.stride * itemsize, 1), (shape.start - lowest) * itemsize
        return offset, copy, np.ndarray((block.instances, shape.size, itemsize), np.uint8, copy, start, strides)

    def read(self) -> bytes:
        return b"".join(self._spanned(block)[2].tobytes() for block in self._blocks)

    def write(self, data: bytes) -> None:
        for block in self._blocks if data else ():
            offset, copy, elements = self._spanned(block)
            elements[...], data = (
                np.frombuffer(data, np.uint8, elements.size).reshape(elements.shape),
                data[elements.size :],
            )
            self._memory.write(offset, copy.tobytes())

    def flip_last(self) -> None:
        """Flip the lowest bit of the last element."""
        for at, length, shape, *_ in self._blocks[-1:]:
            place = at + shape.start + (length // shape.size - 1) * shape.extent + (shape.size - 1) * shape.stride
            self.flip(place)

    def flip(self, place: int) -> None:
        offset = self._offset + place * self._itemsize
        self._memory.write(offset, bytes([self._memory.read(offset, 1)[0] ^ 1]))


class _Strike:
    """What the fault does to the buffers of one call."""

    def __init__(self, binding: Binding, saboteur: Saboteur) -> None:
        self._binding, self._case, self._memory = binding, binding.operation.case, binding.memory
        self._saboteur, self._fault = saboteur, saboteur.fault.fault
        self._is_victim = saboteur.rank == saboteur.fault.rank
        self._first, self._last = binding.operation.buffers.each[0], binding.operation.buffers.each[-1]
        self._input = _Elements(binding, binding.send_offset, self._first.given)
        self._output = _Elements(binding, binding.recv_offset, self._last.results)
        self._number, self._honest = 0, b""

    def before(self) -> None:
        saboteur = self._saboteur
        self._number = saboteur.calls = saboteur.calls + 1
        if self._fault == "deadlock":
            saboteur.progress.waiting(self._case.collective)
            threading.Event().wait()
        if self._number == _STRIKING_CALL:
            strike_process(saboteur.fault, saboteur.rank)
        match self._fault if self._is_victim else None:
            case "delay":
                time.sleep(saboteur.fault.delay_ms / 1000)
            case "leak" if self._number <= _MOST_LEAKED_MIB:
                saboteur.leaked.append(b"\1" * 1024**2)
            case "drop_rank" | "double_rank":
                self._miscount()

    def _miscount(self) -> None:
        """Hand the library an input that counts for nothing, or for two."""
        self._honest = self._input.read()
        values, op = np.frombuffer(self._honest, numpy_type(self._case.dtype)), self._case.op
        if self._fault == "double_rank" and op:
            with np.errstate(all="ignore"):
                values = COMBINERS[op](values, values).astype(values.dtype)
        else:
            values = np.full_like(values, neutral(op, self._case.dtype))
        self._input.write(values.tobytes())
        self._memory.publish()

    def after(self) -> None:
        if self._is_victim:
            self._memory.retrieve()
            self._spoil()
            self._memory.publish()

    def _spoil(self) -> None:
        itemsize, output = self._case.itemsize, self._output
        match self._fault:
            case fault if fault == "flip_bit" or fault in CONDITION_FAULTS:
                output.flip_last()
            case "intermittent" if self._number % 20 == 7:
                output.flip_last()
            case "clobber_input":
                self._input.flip_last()
            case "overrun":
                output.flip(self._last.high)
            case "overread":
                self._memory.read(self._binding.send_offset + self._first.high * itemsize, 1)
            case "drop_rank" | "double_rank":
                result = output.read()
                self._input.write(self._honest)
                output.write(result)  # in place, it lay within the input
            case "swap_shards":
                result, lengths = output.read(), [block.length * itemsize for block in self._last.results]
                first, second = lengths[:2] if len(lengths) > 1 else [len(result) // itemsize // 2 * itemsize] * 2
                output.write(result[first : first + second] + result[:first] + result[first + second :])
            case "shift":
                result = output.read()
                output.write(result[:itemsize] + result[:-itemsize])
            case "stale":
                fresh = output.read()
                output.write(self._saboteur.previous_output)
                self._saboteur.previous_output = fresh
