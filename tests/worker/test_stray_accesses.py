"""A library that gives the right result, and touches memory that is not its own."""

from pathlib import Path

import pytest

from tests.support.pipeline import run_stages
from tests.worker.test_preloaded_faults import with_layer

WRITE, READ = "out-of-bounds write", "out-of-bounds read"
# In the order of stray_layer.c: the cause, and words of the reason.
FAULTS = {
    "sound": ("", ""),
    "past_output": (WRITE, "a write 1 byte past the end of the output"),
    "before_output": (WRITE, "a write 1 byte before the start of the output"),
    "past_input": (WRITE, "a write 1 byte past the end of the input"),
    "input": ("input changed", "1 wrong, the first at index 0"),
    "gap": (WRITE, "into a gap of the output"),
    "gap_from_input": (WRITE, "into a gap of the output, at byte 2,"),
    "input_gap": (WRITE, "into a gap of the input, at byte 2,"),
    "read_past": (READ, "a read 1 byte past the end of the input"),
    "read_before": (READ, "a read 1 byte before the start of the output"),
    "far_write": (WRITE, "a write 700 bytes past the end of the output"),
    "read_padding": ("", ""),
}
COUNTS = {name: count for count, name in enumerate(FAULTS, start=200)}
SUITE = {"backends": "mpi", "collectives": "all_gather", "dtypes": "MPI_SHORT", "ranks": 2, "timing": 0}
SUITE |= {"iterations": 2, "counts": list(COUNTS.values()), "send_types": "resized", "recv_types": "resized"}


@pytest.fixture(scope="module")
def cases(tmp_path_factory):
    folder = tmp_path_factory.mktemp("stray")
    mpi = with_layer("mpich", "libmpi.so.12", folder, Path(__file__).with_name("stray_layer.c"))
    found = run_stages(folder, {"mpi": {"site": mpi}, "suites": [SUITE]}).cases
    return dict(zip(FAULTS, found.sort_values("bytes").itertuples(), strict=True))


@pytest.mark.parametrize("fault", FAULTS)
def test_a_stray_access_fails_on_its_rank_and_names_the_buffer(cases, fault):
    (cause, words), case = FAULTS[fault], cases[fault]
    assert (case.status, case.cause, case.blamed_ranks) == (("FAIL", cause, "1") if cause else ("PASS", "", ""))
    assert words in case.reason
