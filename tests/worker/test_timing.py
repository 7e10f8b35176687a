"""What lies between the clock readings, and a case's turn in a comparison."""

import ctypes
import json
import sys
import time
from itertools import count

import pytest

from rankproof.backends.base import Context, Operation, host_array
from rankproof.backends.kernels import HostBackend, KernelCommunicator
from rankproof.backends.native import NativeOperation
from rankproof.backends.threads import ThreadWorld
from rankproof.launch.mpis import embedded_mpi
from rankproof.model.backends import BACKENDS
from rankproof.model.case import Case
from rankproof.model.collectives import COLLECTIVES
from rankproof.model.launch import Fault, Launch
from rankproof.native.timer import native_call
from rankproof.toolchain.build import build
from rankproof.worker.node import Node
from rankproof.worker.progress import Progress
from rankproof.worker.session import Session
from tests.support import finish, start

MICROSECONDS = {"before": 1000, "barrier": 100, "call": 1, "wait": 10, "after": 10000}


@pytest.fixture
def steps(monkeypatch):
    """Those taken so far; they alone move the clock."""
    taken = []
    monkeypatch.setattr(time, "perf_counter_ns", lambda: 1000 * sum(MICROSECONDS[step] for step in taken))
    return taken


def emulation(taken):
    call, barrier, wait, before, after = (
        lambda step=step: taken.append(step) for step in ("call", "barrier", "wait", "before", "after")
    )
    return Operation(call, barrier, wait=wait, before=before, after=after)


def test_an_emulations_own_work_is_done_but_not_timed(steps):
    assert emulation(steps).run_timed() == (100, 1 + 10)
    assert steps == ["before", "barrier", "call", "wait", "after"]


def test_a_batch_has_nothing_between_its_calls_and_waits_once(steps):
    assert emulation(steps).followed_by([emulation(steps)]).run_timed() == (100, 2 * 1 + 10)
    assert steps == ["before", "before", "barrier", "call", "call", "wait", "after", "after"]


class NotingBackend(HostBackend):
    """It notes where in its page each call's input lies."""

    def connect(self, members, group):
        communicator, self.places = super().connect(members, group), []
        bind = communicator.bind
        communicator.bind = lambda binding: self.places.append(binding.send_offset % 4096) or bind(binding)
        return communicator


def lone_session(inject=None):
    [world] = ThreadWorld.create(1)
    backend = NotingBackend(Context(BACKENDS["host"], world, build("host"), 0, 1, 60.0, build("check")))
    launch = Launch("turns", "host", 1, inject=inject, libraries={"check": str(build("check"))})
    return Session(launch, backend, Node("here", 0, [0], 1), Progress(), lambda *_: None), backend


@pytest.mark.parametrize(("pacing", "warm_up"), [("isolated", 2), ("back_to_back", 20)])
def test_each_turn_checks_all_its_calls_in_buffers_at_a_new_place(pacing, warm_up):
    session, backend = lone_session()
    first_places = set()
    for round_number in range(16):
        backend.places.clear()
        turn = session.time_turn(Case("host", "all_reduce", 1, 16, op="sum", pacing=pacing), round_number, 40)
        assert (turn["status"], turn["iterations"], turn["timer"]) == ("PASS", warm_up + 40, "native")
        assert 0 < turn["slowest_us"] < turn["seconds"] * 1e6
        first_places.add(backend.places[0])
    session.close()
    assert len(first_places) == 16


@pytest.mark.parametrize(("pacing", "failed"), [("isolated", [6, 26]), ("back_to_back", [6, 26, 46])])
def test_a_turn_with_wrong_data_fails(pacing, failed):
    session, _ = lone_session(Fault("intermittent", 0))
    turn = session.time_turn(Case("host", "all_gather", 1, 16, pacing=pacing), 0, 40)
    session.close()
    assert (turn["status"], turn["cause"], turn["failed"]) == ("FAIL", "flipped bit", failed)


@pytest.mark.parametrize(
    ("place", "cause"), [("output", "flipped bit"), ("input", "input changed"), ("guard", "out-of-bounds write")]
)
@pytest.mark.parametrize(("pacing", "calls"), [("isolated", 12), ("back_to_back", 120)])
def test_one_fault_within_a_native_series_is_found_and_the_series_goes_on(monkeypatch, pacing, calls, place, cause):
    made, victim = count(), calls - 5

    def faulty(communicator, binding):
        output, size = binding.memory.address + binding.recv_offset, binding.case.bytes
        addresses = {"output": output, "input": binding.memory.address + binding.send_offset, "guard": output + size}

        @ctypes.CFUNCTYPE(ctypes.c_int)
        def spoil():
            if next(made) == victim:
                host_array(addresses[place], 1)[0] ^= 1
            return 0

        spoil.__name__ = "spoil"
        sound = bind(communicator, binding)
        return NativeOperation(sound._channel, [*sound._calls, native_call(spoil, owner=spoil)])

    bind = KernelCommunicator.bind
    monkeypatch.setattr(KernelCommunicator, "bind", faulty)
    session, _ = lone_session()
    turn = session.time_turn(Case("host", "all_reduce", 1, 16, op="sum", pacing=pacing), 0, calls)
    session.close()
    assert (turn["cause"], turn["failed"], turn["iterations"]) == (cause, [victim], next(made))


def test_the_large_count_form_of_every_call_gives_the_right_result():
    mpi = embedded_mpi()
    command = [mpi.mpiexec, "-n", 2, sys.executable, "-m", "tests.worker.large_counts", build("check")]
    done = finish(start(*command, env={"MPI4PY_LIBMPI": mpi.library}), timeout=300)
    assert done.returncode == 0, done.stdout
    assert json.loads(done.stdout) == {name: ["PASS"] for name in COLLECTIVES if name != "barrier"}
