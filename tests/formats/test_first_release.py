"""What is filled in when a folder of the first release is read."""

import pandas as pd
import pytest

from rankproof.analysis.results import read_results, write_results
from rankproof.analysis.rows import records
from tests.support.reports import compared, rank_rows, results_of, sweep

LATER_COLUMNS = ["pacing", "thread_level", "timer_revision", "leak_bytes", "doubt", "repeats_needed"]


def stored_by_the_first_release(results, folder):
    write_results(results, folder)
    for path in folder.glob("*.csv"):
        pd.read_csv(path, dtype=str).drop(columns=LATER_COLUMNS, errors="ignore").to_csv(path, index=False)
    return read_results(folder)


@pytest.mark.parametrize(
    ("backend", "command", "pacing"),
    [
        ("nccl", None, "back_to_back"),
        ("hccl", None, "back_to_back"),
        ("mpi", None, "isolated"),
        ("mpi", ["build/all_reduce_perf", "-b", "8"], "back_to_back"),
        ("nccl", ["osu_xccl_allreduce"], "isolated"),
    ],
)
def test_a_tool_has_its_own_pacing(backend, command, pacing, tmp_path):
    row = {"suite": "tool", "case_id": "a", "backend": backend, "timer": "tool", "status": "PASS"}
    config = {"suites": [{"name": "tool", "command": command}]} if command else {}
    (case,) = records(stored_by_the_first_release(results_of([row], config), tmp_path).cases)
    assert (case["case_id"], case["pacing"], case["thread_level"]) == ("a", pacing, "")


def test_leaks_and_doubts_that_stood_in_sentences_become_cells(tmp_path):
    rows = sweep(["host"], ["all_reduce"], [2])
    ranks = [rank | {"host_growth_bytes": 19 << 20} for rank in rank_rows(rows)]
    ranks[1]["reason"] = "host memory leak: it grew steadily, by 19 MiB"
    reasons = [
        "launches vary by 9%, too much to tell; run both with `repeats: 12`, or raise the threshold",
        "launches vary by 40%, too much to tell; use a quieter machine, or raise the threshold",
    ]
    changes = [compared(row, "INCONCLUSIVE", reason=reason) for row, reason in zip(rows, reasons, strict=False)]
    results = stored_by_the_first_release(results_of(rows, ranks=ranks, comparison=changes), tmp_path)
    assert results.ranks["leak_bytes"].dropna().to_dict() == {1: 19 << 20}
    doubts = [(row["doubt"], row["repeats_needed"]) for row in records(results.comparison)]
    assert doubts == [("noise", 12), ("noisy_machine", None)]


def test_a_later_folder_is_read_as_it_is(tmp_path):
    rows = sweep(["mpi"], pacing="back_to_back", thread_level="funneled")
    results = results_of(rows, {"suites": [{"name": "sweep", "pacing": ["back_to_back"]}]})
    write_results(results, tmp_path)
    pd.testing.assert_frame_equal(read_results(tmp_path).cases, results.cases)
