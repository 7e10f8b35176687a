import pandas as pd
import pytest

from rankproof.analysis.judging.floors import apply_floors
from rankproof.analysis.judging.verdict import decide
from rankproof.report import write_reports
from tests.support.reports import fail, results_of, sweep


def floored(rows, *floors):
    results = results_of(rows)
    results.cases = apply_floors(results.cases, list(floors))
    return results


def test_only_named_cases_under_the_floor_fail():
    floor = {"collectives": ["all_reduce"], "ranks": [2], "min_size": 1 << 18, "busbw_gb_s": 5}
    (case,) = floored(sweep(), floor).cases.query("status != 'PASS'").to_dict("records")
    assert [case[name] for name in ("status", "backend", "bytes")] == ["FAIL", "gloo", 1 << 18]
    assert case["reason"] == "the bus bandwidth is 2.077 GB/s, under the floor of 5 GB/s (floor 1)"
    assert case["time_us"] == pytest.approx(126.2144)


def test_a_latency_limit_includes_the_ends_of_its_range():
    failed = floored(sweep(), {"max_size": 1024, "time_us": 50}).cases.query("status == 'FAIL'")
    assert failed[["backend", "bytes", "cause"]].to_numpy().tolist() == [["gloo", 1024, "over the limit of 50 µs"]] * 4


def test_floors_that_are_met_change_nothing():
    rows = sweep() + sweep(collectives=["barrier"], sizes=[0])
    pd.testing.assert_frame_equal(floored(rows, {"busbw_gb_s": 1e-3, "time_us": 1e4}).cases, results_of(rows).cases)


def test_a_crowded_case_is_judged_and_says_so():
    cases = floored([row | {"oversubscribed": True} for row in sweep()], {"time_us": 0.1}).cases
    assert cases["reason"].str.endswith("with more ranks than cores").all()


def test_wrong_data_keeps_its_own_reason():
    cases = floored(fail(sweep(), lambda row: True), {"time_us": 0.1}).cases
    assert set(cases["cause"]) == {"stale data"}


@pytest.mark.parametrize(
    ("cells", "floor", "cause"),
    [
        ({}, {"min_size": 1 << 30}, "floor 1 judged no case"),
        ({}, {"ranks": [2, 8]}, "floor 1 judged no case of 8 ranks"),
        ({}, {"backends": ["host", "nccl"]}, "floor 1 judged no nccl case"),
        ({"simulated": True, "time_us": None}, {}, "floor 1 judged no case"),
    ],
)
def test_a_floor_that_judges_nothing_fails_the_run(cells, floor, cause, tmp_path):
    results = floored([row | cells for row in sweep()], floor | {"time_us": 1e9})
    assert results.cases.query("status == 'NOT_RUN'")["cause"].tolist() == [cause]
    assert not decide(results).passed
    write_reports(results, tmp_path)
    assert cause in (tmp_path / "summary.md").read_text()
