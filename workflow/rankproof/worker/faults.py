"""Planting faults around a real call. Nothing here is visible to the checker but their effects."""

import os
import resource
import signal
import threading
import time
from collections.abc import Callable
from typing import TypeVar

import numpy as np

from rankproof.backends.base import Binding, Operation
from rankproof.model.dtypes import ITEMSIZE, is_float
from rankproof.model.launch import Fault
from rankproof.model.layout import NO_PEER
from rankproof.worker.progress import Progress
from rankproof.worker.values import decode, encode

Result = TypeVar("Result")

_STRIKING_CALL = 2  # a process fault waits until the case is under way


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


def sabotage(operation: Operation, fault: Fault | None, binding: Binding, rank: int, progress: Progress) -> Operation:
    """The operation, with the fault if it applies to the case. `rank` is of the group."""
    if fault and fault.applies_to(binding.case.bytes):
        return _Sabotaged(operation, fault, binding, binding.case.members[rank], progress)
    return operation


class _Sabotaged(Operation):
    def __init__(self, operation: Operation, fault: Fault, binding: Binding, rank: int, progress: Progress) -> None:
        super().__init__(lambda: self._around(operation.run), operation.barrier)
        self._operation, self._fault, self._binding = operation, fault, binding
        self._rank, self._progress = rank, progress
        self._itemsize = ITEMSIZE[binding.case.dtype]
        self._calls = 0
        self._previous = b""
        self._leaked: list[bytes] = []

    def run_timed(self) -> tuple[float, float]:
        # A slow link costs time inside the call, so the clock must go around the fault too.
        if self._fault.peer is not None or self._fault.fault == "skip_call":
            return super().run_timed()
        times = self._around(self._operation.run_timed)
        assert times
        return times

    def _around(self, call: Callable[[], Result]) -> Result | None:
        fault, binding = self._fault, self._binding
        self._calls += 1
        if fault.fault == "skip_call":
            return None
        if fault.fault == "deadlock":
            self._progress.waiting(binding.case.collective)
            threading.Event().wait()
        if self._calls == _STRIKING_CALL:
            strike_process(fault, self._rank)
        if fault.fault == "delay" and self._is_delayed():
            time.sleep(fault.delay_ms / 1000)
        if self._rank != fault.rank or fault.fault == "delay":
            return call()
        if fault.fault == "leak":
            self._leaked.append(b"\1" * 1024**2 if self._calls < 200 else b"")
            return call()

        memory, send_bytes = binding.memory, binding.layout.send_count * self._itemsize
        honest_input = memory.read(binding.send_offset, send_bytes)
        memory.write(binding.send_offset, self._spoil_input(honest_input))
        memory.publish()
        result = call()
        memory.retrieve()
        output = memory.read(binding.recv_offset, binding.layout.recv_count * self._itemsize)
        memory.write(
            binding.send_offset, _flip_last(honest_input, 1) if fault.fault == "clobber_input" else honest_input
        )
        memory.write(binding.recv_offset, self._spoil_output(output))
        memory.publish()
        return result

    def _is_delayed(self) -> bool:
        if self._fault.peer is None:
            return self._rank == self._fault.rank
        source = self._binding.layout.recv_from
        pair = {self._fault.rank, self._fault.peer}
        return source != NO_PEER and {self._rank, self._binding.case.members[source]} == pair

    def _spoil_input(self, raw: bytes) -> bytes:
        dtype, op = self._binding.case.dtype, self._binding.case.op
        values = decode(raw, dtype)
        if self._fault.fault == "drop_rank":
            top, bottom = (np.inf, -np.inf) if is_float(dtype) else (np.iinfo(dtype).max, np.iinfo(dtype).min)
            return encode(np.full_like(values, {"prod": 1, "min": top, "max": bottom}.get(op, 0)), dtype)
        if self._fault.fault == "double_rank" and op not in ("min", "max"):
            return encode(values * values if op == "prod" else values + values, dtype)
        return raw

    def _spoil_output(self, raw: bytes) -> bytes:
        match self._fault.fault:
            case "flip_bit":
                return _flip_last(raw, self._itemsize)
            case "intermittent" if self._calls % 20 == 7:
                return _flip_last(raw, self._itemsize)
            case "swap_shards":
                segments = self._binding.layout.segments
                cut = (segments[0].length if len(segments) > 1 else len(raw) // self._itemsize // 2) * self._itemsize
                return raw[cut : 2 * cut] + raw[:cut] + raw[2 * cut :]
            case "shift":
                return raw[: self._itemsize] + raw[: -self._itemsize]
            case "stale":
                raw, self._previous = self._previous or raw, raw
            case "overrun":
                return raw + _flip_last(self._binding.memory.read(self._binding.recv_offset + len(raw), 1), 1)
        return raw


def _flip_last(raw: bytes, itemsize: int) -> bytes:
    """Flip the lowest bit of the last element."""
    spoiled = bytearray(raw)
    if spoiled:
        spoiled[-itemsize] ^= 1
    return bytes(spoiled)
