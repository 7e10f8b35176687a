"""The trial and its diagnosis against a library in numpy, for what real ranks would take too long to show."""

import json
import time

import numpy as np
import pytest

from rankproof.backends.base import Binding, Operation, World, host_array, host_memory
from rankproof.model.case import Case
from rankproof.model.collectives import COLLECTIVES
from rankproof.model.launch import Effort
from rankproof.model.layout import layout_of
from rankproof.native.abi import Span
from rankproof.native.checker import make_data
from rankproof.worker import region
from rankproof.worker.arena import GUARD_BYTES, Arena
from rankproof.worker.barrier import BarrierCheck
from rankproof.worker.leaks import Growth, LeakWatch
from rankproof.worker.slot import Examiner, PlainSlot
from rankproof.worker.trial import Trial, data_seed
from tests.check.simulation import checker


class OneOfMany(World):
    def __init__(self, rank, size):
        self.rank, self.size = rank, size

    def exchange(self, value):
        return [value] * self.size

    def subgroup(self, members):
        raise NotImplementedError


def trial_record(case, library, rank=1, iterations=4, look=lambda _: Growth.NONE, soak_s=0):
    """`library(inputs, old_inputs, output)` gets every rank's input, of this call and the last."""
    layout = layout_of(case, rank)
    arena = Arena(case, layout, rank)
    memory = host_memory(arena.size_bytes)
    output = host_array(memory.address + arena.recv_offset, memory.size_bytes - arena.recv_offset).view(case.dtype)

    def inputs(iteration):
        rows = np.empty((case.ranks, layout.send_count), case.dtype)
        data = make_data(case.dtype, case.op, case.ranks, kind=case.data, seed=data_seed(0, case), iteration=iteration)
        for source, row in enumerate(rows):
            checker().fill(data, Span(source, 0, len(row)), row.ctypes.data)
        return rows

    def run():
        result = library(inputs(trial.iterations + 1), inputs(trial.iterations), output)
        output[: len(result)] = result

    binding = Binding(case, layout, memory, arena.send_offset, arena.recv_offset)
    examiner = Examiner(checker(), 0, 1, lambda: None)
    trial = Trial(case, OneOfMany(rank, case.ranks), examiner)
    slot = PlainSlot(binding, arena, Operation(run, run), rank, examiner)
    trial.check_in_stages(slot, Effort(iterations=iterations, soak_s=soak_s), lambda: look(trial.iterations))
    return trial.record()


def all_reduce(dtype="float32", op="sum", ranks=5, count=100, **axes):
    return Case("host", "all_reduce", ranks, count, dtype, op, **axes)


@pytest.mark.parametrize("data", ["exact", "random"])
@pytest.mark.parametrize("dtype", ["int32", "float32", "float64"])
@pytest.mark.parametrize(
    ("library", "looks_like"),
    [
        (lambda new, old, _: new.sum(0), None),
        (lambda new, old, _: [], "never written"),
        (lambda new, old, _: old.sum(0), "stale data, from the iteration before"),
        (lambda new, old, _: np.vstack([new[:4], old[4:]]).sum(0), "a result with stale input from rank 4"),
        (lambda new, old, _: new[1:].sum(0), "a result without rank 0"),
        (lambda new, old, _: new[[0, 1, 2, 3, 3, 4]].sum(0), "a result with rank 3 counted twice"),
        (lambda new, old, _: np.roll(new.sum(0), -2), "data shifted by -2"),
        (lambda new, old, _: new[2], "the input of rank 2, not reduced"),
        (lambda new, old, _: np.zeros(100), "zeros"),
    ],
)
def test_what_wrong_data_looks_like(library, looks_like, dtype, data):
    record = trial_record(all_reduce(dtype, data=data), library)
    assert (record["status"], record.get("looks_like")) == ("FAIL" if looks_like else "PASS", looks_like)


def test_a_ragged_tail_is_located_across_the_steps_of_a_long_check(monkeypatch):
    monkeypatch.setattr(region, "_EXACT_STEP", 7)
    record = trial_record(Case("host", "all_gather", 3, 3 * 33), lambda new, old, _: new.ravel()[:-10])
    assert [record[key] for key in ("wrong", "first_bad_index", "shard", "cause")] == [10, 89, 2, "never written"]


def test_the_wrong_shard_of_a_reduce_scatter_is_named():
    record = trial_record(Case("host", "reduce_scatter", 3, 60, op="sum"), lambda new, old, _: new.sum(0)[40:])
    assert (record["shard"], record["looks_like"]) == (1, "another rank's data (the shard meant for rank 2)")


def test_one_element_gets_as_many_iterations_as_it_takes_to_hear_every_rank():
    case = all_reduce("int32", "max", ranks=40, count=1)
    assert trial_record(case, lambda new, old, _: new.max(0), iterations=1)["iterations"] == 40
    assert trial_record(case, lambda new, old, _: new[:-1].max(0), iterations=1)["status"] == "FAIL"


def test_what_the_last_case_left_behind_is_not_right_again():
    left = []
    trial_record(all_reduce(algorithm="put"), lambda new, old, _: left.append(new.sum(0)) or left[-1])
    replayed = trial_record(all_reduce(algorithm="get"), lambda new, old, _: left.pop(0))
    assert (replayed["status"], replayed["failures"]) == ("FAIL", 4)


def test_a_slow_meeting_does_not_pass_for_the_wait_in_a_barrier():
    class SlowingDown(OneOfMany):
        def exchange(self, value):
            time.sleep(self.pause_s)
            return super().exchange(value)

    world = SlowingDown(1, 2)
    world.pause_s = 0
    check = BarrierCheck(world, (0, 1))
    world.pause_s = 0.03
    assert check.run(lambda: None, 0)["reason"] == "left before rank 0 had arrived"


@pytest.mark.parametrize(
    ("held_kib", "calls", "leaks"),
    [
        (lambda calls: 0, 20, False),
        (lambda calls: calls % 3 * 4096, 20, False),  # it comes and goes
        (lambda calls: min(calls, 100) * 512, 320, False),  # a pool
        (lambda calls: min(calls, 30) * 65536, 80, False),  # a pool of large buffers
        (lambda calls: calls * 64, 1280, True),
        (lambda calls: calls * 65536, 80, True),
    ],
)
def test_a_case_goes_on_until_a_pool_is_full_or_a_leak_is_certain(held_kib, calls, leaks):
    watch = LeakWatch()

    def look(calls):
        return watch.note({"host": held_kib(calls) << 10}, calls)

    record = trial_record(all_reduce(ranks=2), lambda new, old, _: new.sum(0), iterations=20, look=look)
    assert (record["iterations"], bool(watch.leaks())) == (calls, leaks)


def test_a_soak_ends_before_a_leak_exhausts_the_node():
    watch = LeakWatch()

    def look(calls):
        return watch.note({"device": calls << 20}, calls)

    trial_record(all_reduce(ranks=2), lambda new, old, _: new.sum(0), iterations=20, look=look, soak_s=86400)
    assert "of device memory" in watch.leaks()[0].reason


def test_a_nan_is_shown_and_the_record_stays_json():
    record = trial_record(all_reduce(data="random"), lambda new, old, _: np.full(100, np.nan))
    assert json.loads(json.dumps(record, allow_nan=False))["actual"] == "nan"


def test_one_overrun_counts_once():
    calls = iter(range(4))
    record = trial_record(all_reduce(), lambda new, old, _: [*new.sum(0), *[0.0] * (next(calls) == 1)])
    assert (record["cause"], record["failed"]) == ("out-of-bounds write", [1])


@pytest.mark.parametrize(
    ("wrong_at", "causes"), [(1, ["zeros", "out-of-bounds write"]), (2, ["out-of-bounds write", "zeros"])]
)
def test_wrong_output_and_an_overrun_do_not_hide_each_other(wrong_at, causes):
    calls = iter(range(4))

    def library(new, *_):
        call = next(calls)
        return [*(np.zeros(100) if call == wrong_at else new.sum(0)), *[0.0] * (call == 1)]

    record = trial_record(all_reduce(), library)
    assert [record["cause"], *record["other_causes"]] == causes


@pytest.mark.parametrize("in_place", [False, True])
@pytest.mark.parametrize("name", COLLECTIVES)
def test_every_rank_has_one_arena_and_its_guards_leave_the_buffers_alone(name, in_place):
    shares = "some_empty" if COLLECTIVES[name].uneven else ""
    case = Case("host", name, 3, 900, "int8", root=2, in_place=in_place, offset=1, shares=shares)
    arenas = [Arena(case, layout_of(case, rank), rank) for rank in range(3)]
    assert len({arena.size_bytes for arena in arenas}) == 1
    for rank, arena in enumerate(arenas):
        layout, memory = layout_of(case, rank), host_memory(arena.size_bytes)
        arena.set_guards(memory)
        for offset, count in ((arena.send_offset, layout.send_count), (arena.recv_offset, layout.recv_count)):
            assert GUARD_BYTES <= offset <= arena.size_bytes - GUARD_BYTES - count
            memory.write(offset, bytes(count))
        assert arena.breach(memory) == ""
