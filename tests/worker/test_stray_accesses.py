"""A library that gives the right result, and touches memory that is not its own."""

from pathlib import Path

import pytest

from tests.support.pipeline import run_stages
from tests.worker.test_preloaded_faults import with_layer

# In the order of stray_layer.c.
FAULTS = ("sound", "past_output", "before_output", "past_input", "input", "gap", "gap_from_input", "input_gap")
COUNTS = {name: count for count, name in enumerate(FAULTS, start=200)}
SUITE = {"backends": "mpi", "collectives": "all_gather", "dtypes": "MPI_SHORT", "ranks": 2, "timing": 0}
SUITE |= {"iterations": 2, "counts": list(COUNTS.values()), "send_types": "resized", "recv_types": "resized"}


@pytest.fixture(scope="module")
def cases(tmp_path_factory):
    folder = tmp_path_factory.mktemp("stray")
    mpi = with_layer("mpich", "libmpi.so.12", folder, Path(__file__).with_name("stray_layer.c"))
    found = run_stages(folder, {"mpi": {"site": mpi}, "suites": [SUITE]}).cases
    return dict(zip(FAULTS, found.sort_values("bytes").itertuples(), strict=True))


def test_the_layer_alone_raises_no_alarm(cases):
    assert (cases["sound"].status, cases["sound"].reason) == ("PASS", "")


@pytest.mark.parametrize("fault", FAULTS[1:])
def test_a_stray_write_fails_on_its_rank(cases, fault):
    cause = "input changed" if fault == "input" else "out-of-bounds write"
    assert (cases[fault].status, cases[fault].cause, cases[fault].blamed_ranks) == ("FAIL", cause, "1")
