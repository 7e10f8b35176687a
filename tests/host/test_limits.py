"""Wrong calls, absent peers, lack of memory, killed ranks and counts beyond 32 bits."""

import subprocess
import sys
import time
from pathlib import Path

import numpy as np
import psutil
import pytest

from rankproof.native.kernels import (
    KernelComm,
    KernelError,
    KernelMemoryError,
    KernelTimeoutError,
    UnsupportedError,
    make_call,
)
from tests.host.ranks import library, on_ranks, registered_bytes
from tests.support import require

ARRAY = np.zeros(64, np.float32)
AT = ARRAY.ctypes.data
SUM = {"dtype": "float32", "op": "sum"}


def shared_bytes_mapped(process):
    return sum(area.size for area in process.memory_maps() if "memfd:rankproof" in area.path)


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (make_call("all_reduce", 0, AT, 4, **SUM), "is null"),
        (make_call("all_reduce", AT + 1, AT + 64, 4, **SUM), "not aligned"),
        (make_call("all_reduce", AT, AT + 4, 4, **SUM), "overlap"),
        (make_call("all_reduce", AT, AT + 64, 4, in_place=True, **SUM), "in-place"),
        (make_call("all_reduce", AT, AT + 64, 4, registered=True, **SUM), "rp_alloc"),
        (make_call("all_reduce", AT, AT + 64, 2**62, **SUM), "limit of 2\\^48"),
        (make_call("all_reduce", AT, AT + 64, 4), "the op is -1"),
        (make_call("all_reduce", AT, AT + 64, 4, algorithm="ring", **SUM), "algorithms of all_gather"),
        (make_call("broadcast", AT, AT, 4, root=2), "the root is 2, not from 0 to 1"),
        (make_call("all_gather_v", AT, AT + 64), "a count for each rank"),
        (make_call("send_recv", AT, AT + 64, 4, send_to=7), "send_to is 7"),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_a_wrong_call_is_refused_and_the_communicator_still_works(call, message):
    def refuse_then_work(comm):
        with pytest.raises(KernelError, match=message):
            comm.run(call)
        values = np.full(1, comm.rank + 1, np.float32)
        comm.run(make_call("all_reduce", values.ctypes.data, values.ctypes.data, 1, in_place=True, **SUM))
        return values[0]

    assert on_ranks(2, refuse_then_work) == [3, 3]


@pytest.mark.parametrize("other", [{"count": 5}, {"op": "max"}, {"dtype": "int32"}, {"algorithm": "two_shot"}], ids=str)
def test_ranks_that_disagree_get_an_error_and_not_wrong_data(other):
    def disagree(comm):
        values = np.zeros(8, np.float32)
        arguments = {"count": 4, **SUM} | (other if comm.rank else {})
        comm.run(make_call("all_reduce", values.ctypes.data, values.ctypes.data, in_place=True, **arguments))

    assert all("passed other arguments" in str(error) for error in on_ranks(2, disagree))


@pytest.mark.parametrize("collective", ["barrier", "send_recv"])
def test_an_absent_peer_is_named_after_the_deadline(collective):
    def wait_in_vain(comm):
        if comm.rank == 1:
            return None
        start = time.monotonic()
        with pytest.raises(KernelTimeoutError, match=f"{collective}: rank 0 waited 0.3 s for rank 1"):
            comm.run(make_call(collective, 0, AT, 4, recv_from=1))
        assert time.monotonic() - start >= 0.3
        with pytest.raises(KernelError, match="can only be destroyed"):
            comm.run(make_call("barrier"))
        return None

    assert on_ranks(2, wait_in_vain, timeout_s=0.3) == [None, None]


def test_a_rank_that_waits_long_sleeps():
    def wait_for_rank_1(comm):
        time.sleep(comm.rank)
        start = time.thread_time()
        comm.run(make_call("barrier"))
        return time.thread_time() - start

    assert on_ranks(2, wait_for_rank_1)[0] < 0.5


def test_too_large_an_allocation_fails_on_every_rank_and_a_smaller_one_follows():
    def allocate(comm):
        with pytest.raises(KernelMemoryError, match="are available in all"):
            comm.allocate(psutil.virtual_memory().total)
        with pytest.raises(KernelError, match="asked for"):
            comm.allocate(4096 + comm.rank)
        return comm.allocate(4096) % 256

    assert on_ranks(3, allocate) == [0, 0, 0]


def test_more_than_64_ranks_and_an_unknown_vector_unit_are_refused(monkeypatch):
    with pytest.raises(UnsupportedError, match="at most 64 ranks"):
        KernelComm(library(), 0, 65, lambda data: [data] * 65, timeout_s=1)
    monkeypatch.setenv("RANKPROOF_VECTOR", "sse9")
    assert all("portable, avx2 or avx512" in str(error) for error in on_ranks(2, lambda comm: None))


def test_staging_keeps_to_its_bound_whatever_the_size_and_is_given_back():
    staging, count, before = 64 << 10, 1 << 20, shared_bytes_mapped(psutil.Process())

    def reduce_more_than_fits(comm):
        values = np.arange(count, dtype=np.float32)
        comm.run(make_call("all_reduce", values.ctypes.data, values.ctypes.data, count, in_place=True, **SUM))
        assert np.array_equal(values, 3 * np.arange(count))
        return shared_bytes_mapped(psutil.Process()) - before

    assert all(0 < mapped <= 3 * staging for mapped in on_ranks(3, reduce_more_than_fits, staging_bytes=staging))
    assert shared_bytes_mapped(psutil.Process()) == before


def test_shared_memory_has_no_name_that_could_outlive_a_killed_rank():
    script = "from tests.host.ranks import *; on_ranks(2, lambda comm: (comm.allocate(1 << 22), print(), input()))"
    library()
    with subprocess.Popen([sys.executable, "-uc", script], stdin=subprocess.PIPE, stdout=subprocess.PIPE) as ranks:
        ranks.stdout.readline()
        shared = [line for line in Path(f"/proc/{ranks.pid}/maps").read_text().splitlines() if " rw-s " in line]
        ranks.kill()
    assert shared
    assert all(line.endswith("/memfd:rankproof (deleted)") for line in shared)


@pytest.mark.parametrize("registered", [True, False], ids=["registered", "ordinary"])
def test_counts_above_2_to_the_31(registered):
    require(psutil.virtual_memory().available > 6 << 30, "6 GiB of free memory")
    period = 251 * 4096  # no power of two, so an offset that wrapped would show
    pattern = (np.arange(period) % 251).astype(np.uint8)
    count = (2**31 // period + 2) * period

    def sum_in_place(comm):
        values = registered_bytes(comm, count) if registered else np.empty(count, np.uint8)
        rows, at = values.reshape(-1, period), values.ctypes.data
        rows[:] = pattern + comm.rank
        comm.run(make_call("all_reduce", at, at, count, op="sum", registered=registered, in_place=True))
        total = pattern + pattern + 1
        return all(np.array_equal(row, total) for row in rows)

    assert on_ranks(2, sum_in_place, timeout_s=300) == [True, True]
