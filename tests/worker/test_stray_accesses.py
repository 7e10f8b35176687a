"""A library that touches what it must not, in calls with derived types."""

import subprocess
from pathlib import Path

import pytest

from tests.support import finish, site_mpi, start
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
    "wrong": ("flipped bit", "1 wrong, the first at index 0"),
}
COUNTS = {name: count for count, name in enumerate(FAULTS, start=200)}
SUITE = {"backends": "mpi", "collectives": "all_gather", "dtypes": "MPI_SHORT", "ranks": 2, "timing": 0}
SUITE |= {"iterations": 2, "counts": list(COUNTS.values()), "send_types": "resized", "recv_types": "resized"}
# The layer leaves these alone.
PLANTED = {
    "drop_rank": {"collectives": "scan", "ops": "user_commutative", "counts": 50},
    "swap_shards": {"collectives": "all_to_all_w", "shares": "even", "displacements": "gaps", "counts": 50},
}


@pytest.fixture(scope="module")
def ran(tmp_path_factory):
    folder = tmp_path_factory.mktemp("stray")
    mpi = with_layer("mpich", "libmpi.so.12", folder, Path(__file__).with_name("stray_layer.c"))
    planted = [SUITE | keys | {"name": name, "inject": {"fault": name, "rank": 1}} for name, keys in PLANTED.items()]
    return run_stages(folder, {"mpi": {"site": mpi}, "suites": [SUITE | {"name": "stray"}, *planted]})


@pytest.fixture(scope="module")
def cases(ran):
    return dict(zip(FAULTS, ran.suite("stray").sort_values("bytes").itertuples(), strict=True))


@pytest.mark.parametrize("fault", FAULTS)
def test_a_stray_access_fails_on_its_rank_and_names_the_buffer(cases, fault):
    (cause, words), case = FAULTS[fault], cases[fault]
    assert (case.status, case.cause, case.blamed_ranks) == (("FAIL", cause, "1") if cause else ("PASS", "", ""))
    assert words in case.reason


@pytest.mark.parametrize(("fault", "cause"), [("drop_rank", "a rank dropped"), ("swap_shards", "another rank's data")])
def test_a_fault_can_be_planted_in_such_a_case_and_is_diagnosed(ran, fault, cause):
    [case] = ran.suite(fault).itertuples()
    assert (case.status, case.cause, case.blamed_ranks) == ("FAIL", cause, "1")


def reproduced(ran, case):
    source, prefix = ran.out / case.reproducer, site_mpi("mpich")
    linked = [prefix / "lib/libmpi.so.12", f"-Wl,-rpath,{prefix / 'lib'}"]
    subprocess.run(
        ["cc", "-I", prefix / "include", source, ran.out.parent / "mpich.so", *linked], cwd=source.parent, check=True
    )
    return finish(start(prefix / "bin/mpiexec", "-n", 2, "./a.out", cwd=source.parent))


def test_the_reproducer_of_a_stray_read_fails_too(ran, cases):
    done = reproduced(ran, cases["read_past"])
    assert done.returncode and "touched memory outside its buffers" in done.stdout


def test_a_reproducer_fails_on_the_very_data_that_failed(ran, cases):
    [rank] = ran.ranks.query("case_id == @cases['wrong'].case_id and rank == 1").itertuples()
    expected, actual = int(rank.expected), int(rank.actual)
    assert (
        f"rank 1, iteration 1, recv[0]: expected {expected} but got {actual}" in reproduced(ran, cases["wrong"]).stdout
    )
