"""Each benchmark in a log is a case of its own, with the time of its own call."""

from collections import Counter

import pytest

from rankproof.analysis.comparing.compare import compare
from rankproof.analysis.importing.cases import case_rows
from rankproof.analysis.importing.reader import read_log
from tests.signoff.logs import imb_log, imported, nccl_log, nccl_row, osu_log, pto_log, sample


@pytest.mark.parametrize(
    ("name", "times"),
    [
        ("imb_biband_old.log", [1.6, 2.5, 5, 0.25, 0.4, 1]),
        ("osu_rma_old.log", [20, 40, 80, 5, 10, 20, 30, 60, 120]),
        ("osu_acc_passed.log", [1.5, 1.75, 2.25]),
        ("osu_row_on_header_line.log", [3.5, 3.75, 4.25]),
        ("nccl_cputime.log", [41.5, 40.25, 55.75, 54.5, 83.25, 82]),
    ],
)
def test_times(name, times, tmp_path):
    assert imported(tmp_path, sample(name)).results.cases["time_us"].tolist() == pytest.approx(times, rel=1e-3)


@pytest.mark.parametrize(
    ("old", "new", "outcomes"),
    [
        ("imb_biband_old.log", "imb_biband_new.log", {"SAME": 3, "REGRESSED": 3}),
        ("osu_rma_old.log", "osu_rma_new.log", {"SAME": 6, "REGRESSED": 3}),
        ("nccl_time.log", "nccl_cputime.log", {"SAME": 6}),
    ],
)
def test_outcomes(old, new, outcomes, tmp_path):
    sides = [imported(tmp_path, *[sample(name)] * 5, ranks=2).results for name in (old, new)]
    assert Counter(compare(*sides, old_folder="old").comparison["outcome"]) == outcomes


def osu(title, *comments, header="# Size  Latency (us)", row="8  1.50"):
    return "\n".join([f"# OSU {title} Test v7.4", *comments, header, row]) + "\n"


def nccl(banner):
    return nccl_log(nccl_row()).replace("validation: 1", f"validation: 1 {banner}")


FLUSH = ("# Window creation: MPI_Win_allocate", "# Synchronization: MPI_Win_flush")
THREADS = "# Number of Sender threads: {} \n# Number of Receiver threads: {}\n"
IMB_ROW = "8 9 1.0 2.0 1.5"
ONECCL = sample("oneccl.log")
BENCHMARKS = [
    *(osu(f"MPI_{call} Latency", *FLUSH) for call in ("Put", "Get", "Accumulate", "Get_accumulate", "Put-CUDA")),
    *(osu(f"{call} Bandwidth", header="# Size  Bandwidth (MB/s)") for call in ("MPI", "MPI_Put", "MPI_Get")),
    osu("MPI_Put Latency", FLUSH[0], "# Synchronization: MPI_Win_fence"),
    osu("MPI_Put Latency", "# Window creation: MPI_Win_create", FLUSH[1]),
    *(osu(f"{library} Broadcast Latency") for library in ("MPI", "MPI-CUDA", "MPI-ROCM", "OpenSHMEM", "UPC", "NCCL")),
    osu("MPI Broadcast Latency", header="# Size  Avg Latency(us)  Transmit Size", row="8  1.50  4"),
    osu("MPI Latency"),
    osu("MPI-CUDA Latency", "# Send Buffer on DEVICE (D) and Receive Buffer on DEVICE (D)"),
    osu("MPI-CUDA Latency", "# Send Buffer on HOST (H) and Receive Buffer on DEVICE (D)"),
    *(THREADS.format(*counts) + osu("MPI Multi-threaded Latency") for counts in ((1, 2), (4, 4))),
    *(osu("MPI Multiple Bandwidth", f"# [ pairs: {n} ] [ window size: {w} ]") for n, w in ((1, 64), (2, 64), (2, 8))),
    *(
        imb_log("Unidir_put", IMB_ROW).replace("= 4", f"= 4\n#  MODE: {mode}")
        for mode in ("AGGREGATE", "NON-AGGREGATE")
    ),
    imb_log("PingPong", IMB_ROW),
    imb_log("PingPong", "# IMB-MPI1-GPU -mem_alloc_type device", IMB_ROW),
    imb_log("Stencil2D (2 x 2)", IMB_ROW),
    imb_log("Multi-Bcast", f"0 {IMB_ROW}", f"1 {IMB_ROW}").replace("#bytes", "Group #bytes"),
    *(imb_log("BcastMT", IMB_ROW, ranks=f"4 (threads: {threads})") for threads in (1, 8)),
    *map(nccl, ["agg iters: 1 graph: 0 unalign: 0", "graph: 20", "agg iters: 4", "unalign: 1"]),
    *(f"  backend: {backend}\n  iters: 16\n{ONECCL}" for backend in ("host", "sycl")),
    *(pto_log(f"[{tag} FAIL] Rank 0: wrong") for tag in ("TPUT_ASYNC_MC", "URMA_TPUT_MC")),
]


def test_different_benchmarks_have_different_ids_and_are_not_pooled(tmp_path):
    apart = imported(tmp_path, *BENCHMARKS, ranks=4).results
    assert apart.cases["log"].nunique() == len(BENCHMARKS)
    assert not {"CRASH", "SKIP"} & set(apart.cases["status"])
    assert apart.cases["case_id"].is_unique
    together = imported(tmp_path, "".join(BENCHMARKS), ranks=4).results
    assert together.cases["case_id"].tolist() == apart.cases["case_id"].tolist()
    assert len(compare(apart, together, old_folder="old").comparison) == len(apart.cases)


def test_a_usual_benchmark_has_the_id_that_earlier_releases_gave_it(tmp_path):
    names = ("osu_rma_old.log", "imb_biband_old.log", "nccl_time.log")
    cases = imported(tmp_path, *map(sample, names), ranks=2).results.cases
    assert {"e7166d8b147a", "d9dc5ed1df5a", "44eacec72125"} <= set(cases["case_id"])


def test_the_runs_of_one_command_are_separate_cases(tmp_path):
    """osu_allreduce prints the same title with and without -l."""
    (tmp_path / "launcher.log").write_text(osu_log("Allreduce Latency", "# Size  Avg Latency(us)", "4  1.00") * 2)
    first, second = case_rows(read_log(tmp_path / "launcher.log"), {})
    assert first["case_id"] != second["case_id"]
