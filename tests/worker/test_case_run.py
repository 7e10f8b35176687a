"""A case's calls and their diagnosis against a library in numpy, for what real ranks would take too long to show."""

import json
import time
from itertools import product

import numpy as np
import pytest

from rankproof.backends.base import BoundCall
from rankproof.model.calls.collectives import COLLECTIVES, EVERY_COLLECTIVE
from rankproof.model.calls.legality import meaningful, why_lacking, why_undefined
from rankproof.model.calls.shapes import TYPES
from rankproof.model.case import Case
from rankproof.programs.of_cases import operation_of
from rankproof.programs.placing import GUARD_BYTES, footprint
from rankproof.worker.checking.barrier import BarrierCheck
from rankproof.worker.checking.leaks import LeakWatch
from tests.check.simulation import MOST_RANKS
from tests.worker.lone_rank import OneOfMany, lone_run, record_of


def all_reduce(dtype="float32", op="sum", ranks=5, count=100, **axes):
    return Case("host", "all_reduce", ranks, count, dtype, op, **axes)


@pytest.mark.parametrize("data", ["exact", "random"])
@pytest.mark.parametrize("dtype", ["int32", "float32", "float64"])
@pytest.mark.parametrize(
    ("library", "looks_like"),
    [
        (lambda new, old: new.sum(0), None),
        (lambda new, old: [], "never written"),
        (lambda new, old: old.sum(0), "stale data, from the iteration before"),
        (lambda new, old: np.vstack([new[:4], old[4:]]).sum(0), "a result with stale input from rank 4"),
        (lambda new, old: new[1:].sum(0), "a result without rank 0"),
        (lambda new, old: new[[0, 1, 2, 3, 3, 4]].sum(0), "a result with rank 3 counted twice"),
        (lambda new, old: np.roll(new.sum(0), -2), "data shifted by -2"),
        (lambda new, old: new[2], "the input of rank 2, not reduced"),
        (lambda new, old: np.zeros(100), "zeros"),
    ],
)
def test_what_wrong_data_looks_like(library, looks_like, dtype, data):
    record = record_of(all_reduce(dtype, data=data), library)
    assert (record["status"], record.get("looks_like")) == ("FAIL" if looks_like else "PASS", looks_like)


def test_a_ragged_tail_is_located():
    record = record_of(Case("host", "all_gather", 3, 3 * 3333), lambda new, old: new.ravel()[:-10])
    assert [record[key] for key in ("wrong", "first_bad_index", "shard", "cause")] == [10, 9989, 2, "never written"]


def test_the_wrong_shard_of_a_reduce_scatter_is_named():
    record = record_of(Case("host", "reduce_scatter", 3, 60, op="sum"), lambda new, old: new.sum(0)[40:])
    assert (record["shard"], record["looks_like"]) == (1, "another rank's data (the shard meant for rank 2)")


def test_one_element_gets_as_many_iterations_as_it_takes_to_hear_every_rank():
    case = all_reduce("int32", "max", ranks=40, count=1)
    assert record_of(case, lambda new, old: new.max(0), iterations=1)["iterations"] == 40
    assert record_of(case, lambda new, old: new[:-1].max(0), iterations=1)["status"] == "FAIL"


def test_what_the_last_case_left_behind_is_not_right_again():
    left = []
    record_of(all_reduce(algorithm="put"), lambda new, old: left.append(new.sum(0)) or left[-1])
    replayed = record_of(all_reduce(algorithm="get"), lambda new, old: left.pop(0))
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

    record = record_of(all_reduce(ranks=2), lambda new, old: new.sum(0), iterations=20, look=look)
    assert (record["iterations"], bool(watch.leaks())) == (calls, leaks)


def test_a_soak_ends_before_a_leak_exhausts_the_node():
    watch = LeakWatch()

    def look(calls):
        return watch.note({"device": calls << 20}, calls)

    record_of(all_reduce(ranks=2), lambda new, old: new.sum(0), iterations=20, look=look, soak_s=86400)
    assert "of device memory" in watch.leaks()[0].reason


def test_a_nan_is_shown_and_the_record_stays_json():
    record = record_of(all_reduce(data="random"), lambda new, old: np.full(100, np.nan))
    assert json.loads(json.dumps(record, allow_nan=False))["actual"] == "nan"


def test_one_overrun_counts_once():
    calls = iter(range(4))
    record = record_of(all_reduce(), lambda new, old: [*new.sum(0), *[0.0] * (next(calls) == 1)])
    assert (record["cause"], record["failed"]) == ("out-of-bounds write", [1])


@pytest.mark.parametrize(
    ("wrong_at", "causes"), [(1, ["zeros", "out-of-bounds write"]), (2, ["out-of-bounds write", "zeros"])]
)
def test_wrong_output_and_an_overrun_do_not_hide_each_other(wrong_at, causes):
    calls = iter(range(4))

    def library(new, *_):
        call = next(calls)
        return [*(np.zeros(100) if call == wrong_at else new.sum(0)), *[0.0] * (call == 1)]

    record = record_of(all_reduce(), library)
    assert [record["cause"], *record["other_causes"]] == causes


@pytest.mark.parametrize(
    ("case", "library", "looks_like"),
    [
        (all_reduce("int32", ranks=MOST_RANKS, count=40), lambda new, _: new.sum(0) - new[16000], "without rank 16000"),
        (
            all_reduce("int32", ranks=MOST_RANKS, count=40),
            lambda new, _: new.sum(0) + new[16000],
            "16000 counted twice",
        ),
        (Case("host", "all_gather", MOST_RANKS, 2 * MOST_RANKS), lambda new, _: new[[16000]].ravel(), "(rank 16000)"),
        (all_reduce("int16", "bxor"), lambda new, _: np.bitwise_xor.reduce(new[1:]), "without rank 0"),
        (all_reduce("complex64"), lambda _, old: old.sum(0), "stale data"),
        (Case("mpi", "scan", 5, 100, op="sum"), lambda new, _: new[:2].sum(0) + new[1], "rank 1 counted twice"),
    ],
)
def test_the_diagnosis_serves_any_case_on_any_number_of_ranks(case, library, looks_like):
    assert looks_like in record_of(case, library, iterations=1)["looks_like"]


@pytest.mark.parametrize(
    ("side", "byte", "writes", "words"),
    [
        ("send", 4 * 3000, False, "ending at a guard page: a read 1 byte past the end of the input"),
        ("send", -1, False, "beginning at a guard page: a read 1 byte before the start of the input"),
        ("recv", 4 * 3000 + 699, True, "ending at a guard page: a write 700 bytes past the end of the output"),
        ("recv", -700, True, "beginning at a guard page: a write 700 bytes before the start of the output"),
    ],
)
def test_a_touch_of_a_guard_page_names_the_buffer(side, byte, writes, words):
    def bind(binding):
        memory = binding.memory

        def broadcast_to_itself():
            memory.write(binding.recv_offset, memory.read(binding.send_offset, 4 * 3000))
            touched = getattr(binding, f"{side}_offset") + byte
            memory.write(touched, b"x") if writes else memory.read(touched, 1)

        return BoundCall([broadcast_to_itself], broadcast_to_itself)

    run, _ = lone_run(Case("host", "broadcast", 1, 3000), bind, rank=0)
    run.run_at_guard_pages()
    record = run.outcome.record()
    assert (record["cause"], record["iterations"]) == (f"out-of-bounds {'write' if writes else 'read'}", 2)
    assert record["reason"].endswith(words)


def test_a_far_write_is_named_although_it_first_spoilt_another_buffer():
    def bind(binding):
        def copy_and_stray():
            binding.memory.write(binding.recv_offset, binding.memory.read(binding.send_offset, 4004))
            binding.memory.write(binding.recv_offset + 4004 + 699, b"xx")

        return BoundCall([copy_and_stray], copy_and_stray)

    run, _ = lone_run(Case("host", "broadcast", 1, 1001), bind, rank=0)
    with run.memory(run.bytes_for(5)) as memory:
        run.run(run.load(next(loop for loop in run.program.loops if loop.condition == "burst"), memory))
    assert run.outcome.record()["first_bad_index"] < 1001
    run.run_at_guard_pages()
    assert run.outcome.record()["reason"].endswith("a write 700 bytes past the end of the output")


def placed_cases():
    for name, in_place, strided in product(COLLECTIVES, (False, True), (False, True)):
        yield Case("gloo", name, 3, 900, "int8", "sum", root=2, in_place=in_place, strided=strided, shares="some_empty")
    for name, in_place, shape, gaps in product(EVERY_COLLECTIVE, (False, True), TYPES, ("packed", "gaps")):
        axes = {"send_type": shape, "recv_type": shape, "displacements": gaps, "shares": "heavy", "topology": "grid"}
        yield Case("mpi", name, 4, 96, "int64", "user_commutative", root=2, in_place=in_place, offset=1, **axes)


def test_all_ranks_have_one_footprint_and_their_buffers_and_guards_lie_apart_within_it():
    for case in (case for case in map(meaningful, placed_cases()) if not (why_undefined(case) or why_lacking(case))):
        operations = [operation_of(case, rank) for rank in range(case.ranks)]
        [(offsets, size_bytes)] = {footprint(case, operation.layout) for operation in operations}
        for operation in operations:
            edges = [0]
            for buffer, offset in zip(operation.buffers.each, offsets, strict=False):
                edges += (
                    offset + buffer.low * case.itemsize - GUARD_BYTES,
                    offset + buffer.high * case.itemsize + GUARD_BYTES,
                )
                for block in buffer.given + buffer.results:
                    assert all(buffer.low <= block.at + edge <= buffer.high for edge in block.shape.reach(block.length))
            assert [*edges, size_bytes] == sorted([*edges, size_bytes]), case
