"""A case's memory: how much it needs, what happens when it is refused, and that it is given back."""

import gc
import weakref
from itertools import count
from types import SimpleNamespace

import pytest

from rankproof.backends.kernels import KernelCommunicator, RegisteredMemory
from rankproof.backends.threads import ThreadWorld
from rankproof.model.case import Case
from rankproof.model.launch import Fault
from rankproof.native.kernels import KernelMemoryError
from rankproof.worker.checking import memory_limits
from rankproof.worker.site.node import Node
from tests.worker.test_timing import lone_runner

MIB = 1024**2


def all_reduce(size_bytes=MIB // 8, **axes):
    return Case("host", "all_reduce", 1, size_bytes // 4, op="sum", buffers="registered", **axes)


def refuse_after(monkeypatch, granted):
    allocate, asked = KernelCommunicator.allocate, count()

    def grudging(*arguments):
        if next(asked) >= granted:
            raise KernelMemoryError("the device is full")
        return allocate(*arguments)

    monkeypatch.setattr(KernelCommunicator, "allocate", grudging)


@pytest.fixture
def runners():
    opened = []

    def runner(inject=None):
        opened.append(lone_runner(inject)[0])
        return opened[-1]

    yield runner
    for each in opened:
        each.close()


@pytest.mark.parametrize(
    ("granted", "pacing", "inject", "status", "iterations"),
    [
        (0, "isolated", None, "SKIP", None),
        (1, "isolated", None, "PASS", 20),
        (1, "back_to_back", None, "SKIP", 20),
        (1, "back_to_back", Fault("flip_bit", 0), "FAIL", 20),
    ],
)
def test_a_refusal_keeps_what_was_found_before_it(monkeypatch, runners, granted, pacing, inject, status, iterations):
    refuse_after(monkeypatch, granted)
    record = runners(inject).run(all_reduce(pacing=pacing))
    assert (record["status"], record.get("iterations")) == (status, iterations)
    assert "the device is full" in record["reason"]


def test_a_turn_without_room_is_skipped(monkeypatch, runners):
    refuse_after(monkeypatch, 0)
    assert runners().time_turn(all_reduce(), 0, 1) == {"status": "SKIP", "reason": "the device is full"}


@pytest.mark.parametrize(("free_mib", "fits"), [(10.1, True), (9.9, False)])
def test_the_calls_of_a_burst_share_the_librarys_scratch_space(monkeypatch, free_mib, fits):
    monkeypatch.setattr(memory_limits, "available_memory", lambda: int(free_mib * MIB))
    [group], node = ThreadWorld.create(1), Node("here", 0, [0], 1, ranks=frozenset([0, 1]))
    backend = SimpleNamespace(device_memory=lambda: None, host_copies=lambda _: 2, host_scratch=lambda _: 2)
    assert (not memory_limits.why_too_large(all_reduce(), group, 4 * MIB, MIB, backend, node)) == fits


@pytest.mark.parametrize("inject", [None, Fault("flip_bit", 0)])
def test_no_call_outlives_its_memory(monkeypatch, runners, inject):
    """A call of torch holds tensors, and those hold the memory."""
    bind, release = KernelCommunicator.bind, RegisteredMemory.release
    operations, alive = weakref.WeakSet(), []

    def noting(*arguments):
        operations.add(tensor := lambda: None)
        return bind(*arguments)._replace(before=[tensor])

    monkeypatch.setattr(KernelCommunicator, "bind", noting)
    monkeypatch.setattr(RegisteredMemory, "release", lambda memory: alive.append(len(operations)) or release(memory))
    runner = runners(inject)
    gc.disable()
    try:
        runner.run(all_reduce())
        runner.time_turn(all_reduce(pacing="back_to_back"), 0, 1)
    finally:
        gc.enable()
    assert alive == [0] * 4
