"""The "rankproof" backend, through torch.distributed's own functions."""

import os
import re
import socket
import time
from datetime import timedelta
from itertools import product
from pathlib import Path

import pytest
import torch
import torch.distributed as dist

from rankproof.distributed import Options
from tests.distributed.ranks import join, reduced, run_ranks, same, sample, strided

all_gather_single = getattr(dist, "all_gather_single", dist.all_gather_into_tensor)
reduce_scatter_single = getattr(dist, "reduce_scatter_single", dist.reduce_scatter_tensor)
# The second takes many turns of the staging area, and is too long for a list to be packed.
SHAPES = ((3, 2), (40_003,), (0,))
STAGING_BYTES = 1 << 16


def _small_staging():
    return dist.new_group(pg_options=Options(staging_bytes=STAGING_BYTES))


def _moves(rank, size):
    group = _small_staging()
    dtypes = (torch.float32, torch.int16, torch.bool, torch.complex64)
    for shape, dtype, gaps in product(SHAPES, dtypes, (False, True)):
        _check_moves(rank, size, group, shape, dtype, gaps and rank != 1)


def _check_moves(rank, size, group, shape, dtype, gaps):
    between = []

    def placed(tensor):
        if not gaps:
            return tensor.clone()
        view, gap = strided(tensor)
        between.append(gap)
        return view

    def blanks():
        return [placed(torch.zeros(shape, dtype=dtype)) for _ in range(size)]

    table = [[sample(shape, 10 * source + peer, dtype) for peer in range(size)] for source in range(size)]
    firsts, to_us, root = [row[0] for row in table], [row[rank] for row in table], size - 1

    dist.broadcast(tensor := placed(firsts[rank]), root, group)
    same(tensor, firsts[root])
    dist.all_gather(outputs := blanks(), placed(firsts[rank]), group)
    same(outputs, firsts)
    all_gather_single(whole := placed(torch.cat(blanks())), placed(firsts[rank]), group)
    same(whole, torch.cat(firsts))
    dist.gather(placed(firsts[rank]), outputs := blanks() if rank == root else None, root, group)
    same(outputs or [], firsts if rank == root else [])
    if hasattr(dist, "gather_single"):  # since torch 2.14
        dist.gather_single(placed(firsts[rank]), whole := placed(torch.cat(blanks())), root, group)
        same(whole, torch.cat(firsts if rank == root else blanks()))
    dist.scatter(tensor := blanks()[0], [*map(placed, table[root])] if rank == root else None, root, group)
    same(tensor, table[root][rank])
    dist.all_to_all(outputs := blanks(), [*map(placed, table[rank])], group)
    same(outputs, to_us)
    dist.all_to_all_single(whole := placed(torch.cat(table[rank])), whole, group=group)
    same(whole, torch.cat(to_us))
    assert not any(gap.any() for gap in between)


@pytest.mark.parametrize("size", [1, 2, 3])
def test_moving_any_dtype_with_any_strides(size):
    run_ranks(_moves, size, "rankproof")


def _reductions(rank, size):
    group, root = _small_staging(), size - 1
    ops = {
        torch.float32: ("SUM", "PRODUCT", "MIN", "MAX", "AVG"),
        torch.bfloat16: ("SUM",),
        torch.int64: ("SUM", "AVG", "BAND", "BOR", "BXOR"),
        torch.int16: ("SUM", "AVG"),
        torch.bool: ("SUM", "PRODUCT", "BXOR"),
        torch.complex64: ("SUM",),
    }
    pairs = [(dtype, name) for dtype, names in ops.items() for name in names]
    for shape, (dtype, name), gaps in product(SHAPES, pairs, (False, True)):
        placed = (lambda tensor: strided(tensor)[0]) if gaps and rank != 1 else torch.clone
        table = [[sample(shape, 10 * source + peer, dtype) for peer in range(size)] for source in range(size)]
        totals = [reduced(column, name) for column in zip(*table, strict=True)]
        op, own = getattr(dist.ReduceOp, name), table[rank]

        dist.all_reduce(everywhere := placed(own[0]), op, group)
        dist.reduce(at_root := placed(own[0]), root, op, group)
        dist.reduce_scatter(of_list := placed(own[0]), inputs := [*map(placed, own)], op, group)
        reduce_scatter_single(of_whole := placed(own[0]), placed(torch.cat(own)), op, group)
        same(
            [everywhere, at_root, of_list, of_whole, inputs],
            [totals[0], totals[0] if rank == root else own[0], totals[rank], totals[rank], own],
        )
    dist.all_reduce(flags := torch.ones(2, dtype=torch.bool))
    assert flags.view(torch.uint8).tolist() == [1, 1]


@pytest.mark.parametrize("size", [1, 3])
def test_reductions(size):
    run_ranks(_reductions, size, "rankproof")


def _bounded(rank, size):
    def shared_bytes():
        return 1024 * int(re.search(r"RssShmem:\s*(\d+)", Path("/proc/self/status").read_text())[1])

    before = shared_bytes()
    dist.all_reduce(total := torch.arange(2**22) + rank, group=_small_staging())
    same(total, 2 * torch.arange(2**22) + 1)
    assert 0 < shared_bytes() - before <= size * STAGING_BYTES


def test_a_large_tensor_goes_through_a_bounded_staging_area():
    run_ranks(_bounded, 2, "rankproof")


def _aliases(rank, size):
    for length in (2, 100_000):
        parts = [sample((length,), peer) for peer in range(size)]
        whole = torch.cat([part * (peer == rank) for peer, part in enumerate(parts)])
        own = whole.chunk(size)[rank]
        all_gather_single(whole, own if rank else own.clone())
        same(whole, torch.cat(parts))
        reduce_scatter_single(own, whole)
        same(own, size * parts[rank])
        shards = [part.clone() for part in parts]
        dist.reduce_scatter(shards[-1], shards)
        same(shards[-1], size * parts[rank])
    rows = [[0, 1, 2], [3, 0, 0], [1, 1, 1]]
    incoming = [row[rank] for row in rows]
    output = torch.zeros(sum(incoming), 2)
    dist.all_to_all_single(output, torch.full((3, 2), float(rank)), incoming, rows[rank])
    assert output[:, 1].tolist() == [peer for peer in range(size) for _ in range(incoming[peer])]


def test_aliased_buffers_and_uneven_splits():
    run_ranks(_aliases, 3, "rankproof")


def _messages(rank, size):
    after, before = (rank + 1) % size, (rank - 1) % size
    for shape in (*SHAPES, (1_500_000,)):
        own, expected = sample(shape, rank), sample(shape, before)
        received = strided(torch.zeros(shape))[0]
        for work in [dist.isend(strided(own)[0], after), dist.irecv(received, before)]:
            work.wait()
        same(received, expected)
        operations = [
            dist.P2POp(dist.irecv, received := torch.zeros(shape), before),
            dist.P2POp(dist.isend, own, after),
        ]
        for work in dist.batch_isend_irecv(operations):
            work.wait()
        same(received, expected)

    # Taken in another order than sent, with a collective in between.
    sends = [dist.isend(torch.full((tag + 1,), turn), after, tag=tag) for turn, tag in enumerate((1, 2, 1, 3))]
    dist.barrier()
    for turn, tag in ((3, 3), (0, 1), (1, 2), (2, 1)):
        received = torch.zeros(tag + 1, dtype=torch.int64)
        assert dist.recv(received, before, tag=tag) == before
        assert received.tolist() == [turn] * (tag + 1)
    assert all(work.wait() for work in sends)

    sent = dist.isend(torch.zeros(3), after)
    with pytest.raises(ValueError, match="sent 12 bytes, but the tensor holds 8"):
        dist.recv(torch.zeros(2), before)
    sent.wait()


@pytest.mark.parametrize("size", [1, 2, 3])
def test_messages_in_any_order(size):
    run_ranks(_messages, size, "rankproof")


def _objects_and_groups(rank, size):
    assert dist.get_backend() == "rankproof"
    dist.all_gather_object(gathered := [None] * size, {"rank": "x" * rank})
    assert gathered == [{"rank": "x" * peer} for peer in range(size)]
    dist.broadcast_object_list(values := [rank, str(rank)], src=2)
    assert values == [2, "2"]
    dist.scatter_object_list(values := [None], ["a", "bb", "ccc"], src=1)
    dist.gather_object(values[0], gathered if rank == 0 else None)
    assert rank or gathered == ["a", "bb", "ccc"]

    group = dist.new_group([1, 2])
    if rank:
        (dist.send_object_list if rank == 1 else dist.recv_object_list)(values, 3 - rank, group)
        assert values == ["bb"]
        work = dist.all_reduce(total := torch.tensor(rank), group=group, async_op=True)
        assert work.is_completed() and work.get_future().wait()[0] == total == 3
        dist.destroy_process_group(group)


def test_objects_and_subgroups():
    run_ranks(_objects_and_groups, 3, "rankproof")


def _refusals(rank, size):
    own = torch.zeros(2)
    for call, message in (
        (lambda: dist.all_reduce(own.to("meta")), "dense CPU tensors"),
        (lambda: dist.all_reduce(own.to_sparse()), "dense CPU tensors"),
        (lambda: dist.all_reduce(own, dist.ReduceOp.BOR), "no BOR of torch.float32"),
        (lambda: all_gather_single(torch.zeros(3), own), "must hold 2 x 2 elements"),
        (lambda: reduce_scatter_single(own, torch.zeros(4).double()), "not 4 of torch.float64"),
        (lambda: dist.all_gather([own], own), "the list has 1 tensors"),
        (lambda: dist.all_to_all_single(torch.zeros(3), torch.zeros(3)), "3 rows do not split"),
        (lambda: dist.all_to_all_single(own, own, [1, 1], [2, 1]), "2 rows do not split"),
        (lambda: dist.recv(own), "name the sender"),
        (lambda: Options(staging_bytes=-1), "whole number of bytes"),
        (lambda: dist.new_group(pg_options={}), "must be a rankproof.distributed.Options"),
        (lambda: dist.isend(own, group_dst=2), "no rank 2"),
    ):
        with pytest.raises(ValueError, match=message):
            call()
    with pytest.raises(RuntimeError, match="root"):
        dist.broadcast(own, group_src=5)


def test_bad_arguments_are_refused_and_the_group_lives_on():
    run_ranks(_refusals, 2, "rankproof")


def _dead_peer(rank, size):
    join("rankproof")
    groups = []
    for _ in range(2):
        dist.barrier()
        groups.append(dist.new_group(timeout=timedelta(seconds=2)))
    dist.barrier()
    if rank == 1:
        os._exit(0)
    unanswered = [dist.irecv(torch.zeros(1), peer, groups[0]) for peer in (0, 1, 1)]
    with pytest.raises(TimeoutError, match="rank 1"):
        dist.all_reduce(torch.zeros(1), group=groups[1])
    with pytest.raises(RuntimeError):
        dist.barrier(groups[1])
    for work in unanswered:
        with pytest.raises(TimeoutError, match="timed out"):
            work.wait()


def test_a_dead_peer_raises_after_the_timeout():
    run_ranks(_dead_peer, 2, None)


def _late_peer(rank, size):
    join("gloo")
    group = dist.new_group(backend="rankproof", timeout=timedelta(seconds=3))
    time.sleep(0.3 * rank)
    dist.all_reduce(total := torch.ones(1), group=group)
    assert total == size
    if rank == 0:
        with pytest.raises(TimeoutError, match="waited 3 s for rank 1"):
            dist.all_reduce(total, group=group)
    dist.barrier()
    if rank == 0:
        with pytest.raises(TimeoutError, match=r"waiting for ranks \[1\]"):
            dist.new_group(backend="rankproof", timeout=timedelta(seconds=0.2))
    dist.barrier()


def test_a_late_peer_is_waited_for_until_the_timeout():
    run_ranks(_late_peer, 2, None)


def _two_nodes(rank, size):
    socket.gethostname = lambda: f"node{rank // 2}"
    join("gloo")
    with pytest.raises(RuntimeError, match=r"one node only, but this group spans 2 \(node0, node1\)"):
        dist.new_group(backend="rankproof")
    own_node, _ = dist.new_subgroups_by_enumeration([[0, 1], [2]], backend="rankproof")
    dist.all_reduce(total := torch.ones(1), group=own_node)
    assert total == (2, 2, 1)[rank]
    dist.barrier()


def test_several_nodes_are_refused_but_each_may_have_a_subgroup():
    run_ranks(_two_nodes, 3, None)


def _default_backend(rank, size):
    join(None)
    assert dist.get_backend_config() == "cpu:gloo" or torch.accelerator.is_available()
    dist.destroy_process_group()


def test_importing_leaves_torchs_default_backend():
    run_ranks(_default_backend, 1, None)


def _again(rank, size):
    store = dist.FileStore(os.environ["TEST_STORE"].removeprefix("file://"))
    for _ in range(3):
        dist.init_process_group("rankproof", store=store, rank=rank, world_size=size)
        dist.all_reduce(total := torch.ones(1))
        assert total == size
        dist.destroy_process_group()
        with pytest.raises(ValueError, match="not been initialized"):
            dist.barrier()


def test_a_group_can_be_made_again_on_the_same_store():
    run_ranks(_again, 2, None)
