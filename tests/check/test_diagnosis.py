"""On the most ranks, the diagnosis still names the right one."""

import numpy as np
import pytest

from rankproof.backends.base import Binding, host_array, host_memory
from rankproof.model.case import Case
from rankproof.model.layout import layout_of
from rankproof.worker.diagnosis import Diagnosis
from rankproof.worker.region import Region
from tests.check.simulation import MOST_RANKS, World, checker


def looks_like(case, world, output, rank=0):
    layout, memory = layout_of(case, rank), host_memory(output.nbytes)
    host_array(memory.address, output.nbytes)[:] = output.view(np.uint8)
    binding = Binding(case, layout, memory, 0, 0)
    found = Region(binding, 0, layout.segments, checker(), lambda: None).verify(world.data)
    return Diagnosis(binding, rank, checker()).of_output(world.data, found)["looks_like"]


@pytest.mark.parametrize(("times", "words"), [(0, "without rank 16000"), (2, "with rank 16000 counted twice")])
def test_a_miscounted_rank_is_named(times, words):
    world = World("int32", "sum", MOST_RANKS, 40)
    output = world.bits().view(np.int32) + (times - 1) * world.bits(16000).view(np.int32)
    case = Case("mpi", "all_reduce", MOST_RANKS, 40, "int32", "sum")
    assert looks_like(case, world, output) == f"a result {words}"


def test_a_misplaced_shard_is_named():
    world = World("int32", "", MOST_RANKS, 2)
    output = world.inputs()
    output[5] = output[16000]
    case = Case("mpi", "all_gather", MOST_RANKS, output.size, "int32")
    assert looks_like(case, world, output.ravel()) == "another rank's data (rank 16000)"


def test_a_neighbours_shard_of_a_random_reduction_is_named():
    world = World("int32", "sum", MOST_RANKS, 2, first=2 * 16001, kind="random")
    case = Case("mpi", "reduce_scatter", MOST_RANKS, 2 * MOST_RANKS, "int32", "sum", data="random")
    assert looks_like(case, world, world.bits(), 16000) == "another rank's data (the shard meant for rank 16001)"
