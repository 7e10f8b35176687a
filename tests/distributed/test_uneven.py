"""all_gather, reduce_scatter and all_gather_unknown on real ranks."""

import subprocess
import sys
import time
from datetime import timedelta
from itertools import product
from unittest import mock

import pytest
import torch

import rankproof.distributed as dist
from rankproof.distributed import gather_methods, reduce_methods
from rankproof.distributed.work import DeviceWork, Transfer
from rankproof.model.backends import BACKENDS
from tests.distributed.ranks import reduced, run_ranks, same, sample, strided

ALGORITHMS = ("auto", *gather_methods.METHODS)
SHAPES = (
    [(2,), (3,), (1,)],
    [(0,), (5,), (0, 4)],
    [(2, 3), (), (1, 2, 4)],
    [(2, 3), (3, 2), (6,)],
    [(3, 2)] * 3,
    [(), (), ()],
    [(0,), (2, 0), (0,)],
    [(20_001,), (3,), (40_000,)],
)
both_backends = pytest.mark.parametrize("backend", ["gloo", "rankproof"])


def gather_and_check(rank, shapes, dtype=torch.float32, gaps=False, wait=True, **settings):
    expected = [sample(shape, peer, dtype) for peer, shape in enumerate(shapes)]
    own, outputs, between = expected[rank].clone(), [torch.zeros_like(part) for part in expected], []
    if gaps:
        own = strided(own)[0]
        outputs, between = map(list, zip(*map(strided, outputs), strict=True))
    work = dist.all_gather(outputs, own, async_op=not wait, **settings)
    assert work is None if wait else work.wait()
    same(outputs, expected)
    same(own, expected[rank])
    assert not any(gap.any() for gap in between)


def reduce_and_check(rank, shapes, dtype=torch.float32, op="SUM", gaps=False, wait=True, **settings):
    def inputs_of(source):
        return [sample(shape, 10 * source + peer, dtype) for peer, shape in enumerate(shapes)]

    inputs, output, between = inputs_of(rank), torch.zeros(shapes[rank], dtype=dtype), torch.zeros(0)
    if gaps:
        inputs, (output, between) = [strided(part)[0] for part in inputs], strided(output)
    work = dist.reduce_scatter(output, inputs, getattr(dist.ReduceOp, op), async_op=not wait, **settings)
    assert work is None if wait else work.wait()
    expected = reduced([inputs_of(source)[rank] for source in range(len(shapes))], op)
    assert torch.allclose(output, expected, rtol=1e-6) if op == "AVG" else torch.equal(output, expected)
    same(inputs, inputs_of(rank))
    assert not between.any()


def _example(rank, size):
    gathered = [torch.zeros(2, dtype=torch.int64), torch.zeros(3, dtype=torch.int64)]
    dist.all_gather(gathered, torch.tensor([[1, 2], [3, 4, 5]][rank]))
    assert [part.tolist() for part in gathered] == [[1, 2], [3, 4, 5]]


@both_backends
def test_two_ranks_gather_two_and_three_elements(backend):
    run_ranks(_example, 2, backend)


def _shapes(rank, size):
    for shapes, algorithm, odd in product(SHAPES, ALGORITHMS, (False, True)):
        # Ranks differ in strides and in whether they wait, and must still make the same calls.
        settings = {"gaps": odd and rank % 2 == 0, "wait": not odd or rank == 1, "algorithm": algorithm}
        gather_and_check(rank, shapes[:size], **settings)
        reduce_and_check(rank, shapes[:size], **settings)


@both_backends
@pytest.mark.parametrize("size", [1, 2, 3])
def test_any_shapes_and_strides_by_every_algorithm(backend, size):
    run_ranks(_shapes, size, backend)


def _dtypes_and_ops(rank, size):
    ops = {
        torch.float64: ("SUM", "PRODUCT", "MIN", "MAX", "AVG"),
        torch.bfloat16: ("SUM", "AVG"),
        torch.int32: ("SUM", "PRODUCT", "MIN", "MAX", "BAND", "BOR", "BXOR"),
        torch.complex64: ("SUM", "AVG"),
        torch.bool: ("MIN", "MAX"),
    }
    for algorithm in ALGORITHMS:
        for dtype in (*ops, torch.int16, torch.float8_e4m3fn):
            gather_and_check(rank, SHAPES[0], dtype, algorithm=algorithm)
        for dtype, names in ops.items():
            for op in names:
                reduce_and_check(rank, SHAPES[0], dtype, op, algorithm=algorithm)


@both_backends
def test_every_dtype_and_op(backend):
    run_ranks(_dtypes_and_ops, 3, backend)


def _subgroup(rank, size):
    group = dist.new_group([1, 2])
    if rank == 0:
        untouched = [torch.zeros(1)]
        assert dist.all_gather(untouched, torch.ones(1), group, async_op=True) is None
        assert dist.reduce_scatter(untouched[0], [torch.ones(1)], group=group) is None
        assert dist.all_gather_unknown(torch.ones(1), group) == []
        assert not untouched[0].any()
        return
    for algorithm in ALGORITHMS:
        gather_and_check(rank - 1, SHAPES[0][:2], group=group, algorithm=algorithm)
        reduce_and_check(rank - 1, SHAPES[0][:2], group=group, algorithm=algorithm)
    same(dist.all_gather_unknown(torch.ones(rank), group), [torch.ones(1), torch.ones(2)])


@both_backends
def test_a_subgroup_without_rank_0(backend):
    run_ranks(_subgroup, 3, backend)


def _unusual_tensors(rank, size):
    for algorithm, shapes in product(ALGORITHMS, (SHAPES[0], SHAPES[-1])):
        parts = [sample(shape, peer) for peer, shape in enumerate(shapes)]
        shared = [part.clone() if peer == rank else torch.zeros_like(part) for peer, part in enumerate(parts)]
        dist.all_gather(shared, shared[rank], algorithm=algorithm)
        same(shared, parts)
        dist.reduce_scatter(shared[rank], shared, algorithm=algorithm)
        same(shared, [part * (size if peer == rank else 1) for peer, part in enumerate(parts)])

        learned = [part.clone().requires_grad_() for part in parts]
        output = torch.zeros(shapes[rank], requires_grad=True)
        dist.reduce_scatter(output, learned, algorithm=algorithm)
        same(output.detach(), size * parts[rank])
        with torch.inference_mode():
            gather_and_check(rank, shapes, gaps=True, wait=False, algorithm=algorithm)
    wave = sample((rank + 1,), rank, torch.complex64)
    same(dist.all_gather_unknown(wave.conj())[rank], wave.conj().resolve_conj())


@both_backends
def test_tensors_that_alias_need_gradients_or_are_lazily_conjugated(backend):
    run_ranks(_unusual_tensors, 3, backend)


def _unknown(rank, size):
    for shapes in SHAPES:
        expected = [sample(shape, peer, torch.int16) for peer, shape in enumerate(shapes)]
        same(dist.all_gather_unknown(strided(expected[rank])[0]), expected)
    with pytest.raises(ValueError, match="another dtype"):
        dist.all_gather_unknown(torch.zeros(2, dtype=torch.int32 if rank else torch.float32))


@both_backends
def test_unknown_shapes(backend):
    run_ranks(_unknown, 3, backend)


def _in_flight(rank, size):
    for algorithm in ALGORITHMS:
        rounds = [[torch.zeros(2), torch.zeros(3)] for _ in range(3)]
        side = dist.new_group()
        if rank == 1:
            dist.barrier(side)
        works = [
            dist.all_gather(outputs, torch.full((2 + rank,), 1.0 + turn), async_op=True, algorithm=algorithm)
            for turn, outputs in enumerate(rounds)
        ]
        if rank == 0:
            assert not works[0].is_completed()
            with pytest.raises(TimeoutError):
                works[0].wait(timedelta(milliseconds=1))
            dist.barrier(side)
        same(works[2].get_future().wait(), rounds[2])
        while not works[1].is_completed():
            time.sleep(0.001)
        assert works[0].wait() and works[0].wait()
        same([torch.cat(outputs) for outputs in rounds], [torch.full((5,), 1.0 + turn) for turn in range(3)])


def test_async_calls_return_before_the_peer_comes_and_can_be_polled():
    run_ranks(_in_flight, 2, "gloo")


def _refusals(rank, size):
    own = torch.zeros(2)
    if rank == 0:  # Alone: had anything been sent, the gather below would meet it.
        for shards, message in (
            ([own], "has 1 tensors, but the group has 2"),
            ([torch.zeros(3), own], r"must have the shape of \w+, \(2,\), not \(3,\)"),
            ([torch.zeros(1, 2), own], "must have the shape"),
            ([own, own.double()], r"\[1\] is torch.float64"),
            ([own, own.to("meta")], "on meta"),
            ([own, None], "must be a tensor"),
            ([own, own.to_sparse()], "must be dense"),
            (torch.zeros(2, 2), "must be a list"),
        ):
            with pytest.raises(ValueError, match=message):
                dist.all_gather(shards, own)
            with pytest.raises(ValueError, match=message):
                dist.reduce_scatter(own, shards)
        with pytest.raises(ValueError, match="known ones are auto, per_rank"):
            dist.all_gather([own, own], own, algorithm="ring")
        for dtype, op in ((torch.complex64, dist.ReduceOp.MAX), (torch.float32, dist.ReduceOp.BOR)):
            with pytest.raises(ValueError, match=f"{op.name} of {dtype}"):
                dist.reduce_scatter(own.to(dtype), [own.to(dtype)] * 2, op, algorithm="all_to_all")
    gather_and_check(rank, SHAPES[0][:2])


def test_bad_arguments_are_refused_before_anything_is_sent():
    run_ranks(_refusals, 2, "gloo")


def _equal(rank, size):
    for name, check in (("all_gather", gather_and_check), ("reduce_scatter", reduce_and_check)):
        with mock.patch.object(torch.distributed, name, wraps=getattr(torch.distributed, name)) as torch_own:
            check(rank, [(3, 2)] * 2, gaps=rank == 0)
        torch_own.assert_called_once()


def test_equal_shapes_go_to_torch():
    run_ranks(_equal, 2, "gloo")


@pytest.mark.parametrize(
    ("device", "lengths", "gather", "reduce"),
    [
        ("cpu", (2, 3), "send_recv", "send_recv"),
        ("cpu", (2**20, 3), "per_rank", "send_recv"),
        ("cpu", (2**20, 2**20, 3), "send_recv", "send_recv"),
        ("meta", (300, 0, 0), "padded", "padded"),
        ("meta", (2**20, 2**20, 3), "padded", "padded"),
        ("meta", (2**20, 0, 3), "per_rank", "per_rank"),
    ],
)
def test_the_automatic_choice(device, lengths, gather, reduce):
    shards = [torch.empty(length, device=device) for length in lengths]
    assert (gather_methods.fastest(shards), reduce_methods.fastest(shards)) == (gather, reduce)


def test_device_work_finishes_once():
    total = torch.zeros(1)
    message = mock.Mock(**{"is_completed.return_value": False})
    work = DeviceWork(Transfer([message], lambda: total.add_(1)), [total])
    assert not work.is_completed()
    assert work.wait() and work.is_completed()
    assert work.get_future().wait()[0].item() == 1


def test_the_planner_knows_the_same_algorithms():
    assert BACKENDS["gloo"].algorithms == {
        "all_gather_v": tuple(gather_methods.METHODS),
        "reduce_scatter_v": tuple(reduce_methods.METHODS),
    }


def test_other_names_are_torchs_and_importing_loads_no_kernels():
    assert dist.all_reduce is torch.distributed.all_reduce
    assert {"ReduceOp", "all_gather_unknown"} <= set(dir(dist))
    code = "import sys, rankproof.distributed; print(*{name.split('.')[1] for name in sys.modules if 'proof.' in name})"
    assert set(subprocess.check_output([sys.executable, "-c", code], text=True).split()) == {"distributed", "model"}
