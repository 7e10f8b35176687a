"""The Ascend kernels and their bring-up on the CPU model, with ranks as threads."""

import ctypes
from itertools import product

import pytest

from rankproof.native.kernels import KernelComm, KernelError, KernelLibrary, UnsupportedError, make_call
from rankproof.toolchain.build import build
from tests.ascend.ranks import A2, A5, ALGORITHMS, all_gather, wrong_bytes
from tests.support.devices import on_threads

TILE = 64 * 1024
MIB = 1024**2


@pytest.fixture(scope="module", params=[A2, A5])
def library(request):
    return build("ascend-sim", request.param)


@pytest.mark.parametrize("ranks", [1, 2, 3, 5])
def test_any_length_in_place_or_not(library, ranks):
    cases = list(product(ALGORITHMS, (0, 1, 31, 1024, TILE, TILE + 1, 2 * TILE + 33), (False, True)))

    def failures(comm):
        return [case for case in cases if wrong_bytes(comm, *case[:2], in_place=case[2])]

    assert on_threads(library, ranks, failures) == [[]] * ranks


def test_48_ranks_are_the_most(library):
    assert on_threads(library, 48, lambda comm: [wrong_bytes(comm, name, 5) for name in ALGORITHMS]) == [[0] * 3] * 48
    with pytest.raises(UnsupportedError, match="at most 48 ranks, not 49"):
        KernelComm(KernelLibrary(library), 0, 49, lambda mine: [mine] * 49, timeout_s=60)


def test_a_shard_above_the_limit_of_one_post_is_split(library):
    """Only the bytes on either side of the split and at the ends are set, to keep this quick."""
    shard = 256 * MIB + 5
    marks = (0, 256 * MIB - 1, 256 * MIB, shard - 1)

    def marks_received(comm):
        address = comm.allocate(2 * shard)
        own, other = address + comm.rank * shard, address + (1 - comm.rank) * shard
        for number, offset in enumerate(marks):
            ctypes.c_uint8.from_address(own + offset).value = 10 * (comm.rank + 1) + number
        comm.run(all_gather(own, address, shard, in_place=True))
        return [ctypes.c_uint8.from_address(other + offset).value for offset in marks]

    assert on_threads(library, 2, marks_received) == [[20, 21, 22, 23], [10, 11, 12, 13]]


def test_the_window_grows_and_all_is_released(library):
    def used():
        return KernelLibrary(library).device_memory(0)[0]

    def sweep(comm):
        return [wrong_bytes(comm, "get", size) for size in (8, MIB, 3 * MIB, 8)], used()

    before = used()
    (wrong, held), (others_wrong, _) = on_threads(library, 2, sweep)
    assert wrong == others_wrong == [0] * 4
    assert 16 * MIB <= held - before < 17 * MIB
    assert used() == before


def test_a_window_that_cannot_be_had_is_refused_and_the_next_works(library):
    def attempt(comm):
        for size in (2**40, 2**64 - 1):
            with pytest.raises((MemoryError, UnsupportedError), match=r"under 4 GiB|two windows of|no NPU holds"):
                comm.allocate(size)
        return wrong_bytes(comm, "put", 100)

    assert on_threads(library, 2, attempt) == [0, 0]


def test_a_rank_needs_a_device_of_its_own(library):
    with pytest.raises(KernelError, match="each rank needs an NPU of its own, and local rank 64 sees only 64"):
        KernelComm(KernelLibrary(library), 0, 1, lambda mine: [mine], timeout_s=60, local_rank=64)


def test_calls_are_checked_and_timed(library):
    def check(comm):
        start = comm.allocate(4096)
        for call, message in [
            (make_call("broadcast", start, start, 8, registered=True), "only all_gather"),
            (all_gather(start, start + 64, 8, algorithm="one_shot"), "auto, put, get and ring"),
            (all_gather(start, start + 64, 8, registered=False), "only buffers from rp_alloc"),
            (all_gather(start, start + 4090, 8), "recv buffer does not lie in memory from rp_alloc"),
        ]:
            with pytest.raises(KernelError, match=message):
                comm.run(call)
        assert min(comm.run_timed(all_gather(start, start + 64, 4, dtype="float32"))) > 0
        return comm.describe()

    assert set(on_threads(library, 2, check)) in ({f"a CPU model of {A2}, SDMA"}, {f"a CPU model of {A5}, URMA"})
