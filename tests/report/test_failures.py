import pytest

from rankproof.analysis.judging.failures import group_changes, group_failures
from rankproof.model.common.phrases import rank_phrase
from tests.support.reports import SIZES, compared, fail, results_of, sweep


def titles(rows):
    return [group.title for group in group_failures(results_of(rows))]


def test_a_group_is_named_by_what_sets_it_apart():
    rows = sweep(ranks=[4]) + sweep(collectives=["all_reduce"], ranks=[4], op="max")
    rows = fail(rows, lambda r: r["backend"] == "host" and r["op"] == "sum" and r["bytes"] >= 1 << 18, blamed_ranks="3")
    (group,) = group_failures(results_of(rows))
    assert group.line == "FAIL host all_reduce sum, from 256 KiB up, rank 3: stale data (2 cases in suite sweep)"
    assert [rows[row]["status"] for row in group.rows] == ["FAIL", "FAIL"]


@pytest.mark.parametrize(
    ("failing", "words"),
    [
        ((0, 1, 2, 3), "at every size"),
        ((0, 1), "up to 16 KiB"),
        ((1, 2), "from 16 KiB to 256 KiB"),
        ((3,), "at 4 MiB"),
        ((0, 3), "some cases from 1 KiB to 4 MiB"),
    ],
)
def test_sizes(failing, words):
    rows = fail(sweep(["mpi"], ["broadcast"]), lambda row: SIZES.index(row["bytes"]) in failing)
    assert titles(rows) == [f"mpi broadcast, {words}, rank 1"]


def test_only_the_axes_that_matter_are_named():
    rows = [
        row
        for dtype in ("int32", "float32")
        for in_place in (False, True)
        for row in sweep(["mpi"], ["broadcast"], dtype=dtype, in_place=in_place)
    ]
    rows = fail(rows, lambda row: not row["in_place"] and row["ranks"] == 4)
    assert titles(rows) == ["mpi broadcast, 4 ranks, out of place, at every size, rank 1"]


def test_collectives_merge_only_when_they_fail_alike():
    rows = sweep(["host"], ["all_gather", "all_reduce", "scatter"])
    rows = fail(rows, lambda row: row["collective"] != "scatter" or row["bytes"] == 1024)
    assert titles(rows) == [
        "host all_gather and all_reduce sum, at every size, rank 1",
        "host scatter, at 1 KiB, rank 1",
    ]


def test_all_ranks_at_any_rank_count_are_one_cause():
    rows = fail(sweep(["mpi"], ["broadcast"]), lambda _: True)
    rows = [row | {"blamed_ranks": " ".join(map(str, range(row["ranks"])))} for row in rows]
    assert titles(rows) == ["mpi broadcast, at every size, every rank"]


def test_a_fault_that_wanders_between_ranks_is_one_group():
    rows = fail(sweep(["mpi"], ["broadcast"], [64], range(4, 44, 4)), lambda _: True)
    rows = [row | {"blamed_ranks": str(place)} for place, row in enumerate(rows)]
    assert titles(rows) == ["mpi broadcast, at every size, various ranks"]


def test_every_failure_is_in_one_group_and_the_worst_come_first():
    statuses = ["NOT_RUN", "SKIP", "HANG", "PASS", "CRASH", "FAIL", "UNCHECKED"]
    rows = [row | {"status": statuses[place % 7]} for place, row in enumerate(sweep())]
    groups = group_failures(results_of(rows))
    failing = [place for place, row in enumerate(rows) if row["status"] in ("NOT_RUN", "HANG", "CRASH", "FAIL")]
    assert sorted(row for group in groups for row in group.rows) == failing
    assert list(dict.fromkeys(group.kind for group in groups)) == ["FAIL", "CRASH", "HANG", "NOT_RUN"]


def test_imported_rows_may_lack_any_axis():
    rows = [{"suite": "old.log", "backend": "osu", "status": "CRASH"}, {"suite": "old.log", "status": "UNCHECKED"}]
    assert [group.line for group in group_failures(results_of(rows))] == ["CRASH osu (1 case in suite old.log)"]


def test_training_failures_carry_their_reason_and_planted_fault():
    run = {"name": "umls", "backend": "gloo", "status": "FAIL", "reason": "weights differ\nmore", "injected": "drop"}
    results = results_of(training=[run | {"ranks": 1, "status": "PASS"}, run | {"ranks": 2}, run | {"ranks": 3}])
    assert [group.line for group in group_failures(results)] == [
        "FAIL training umls on gloo, 2 and 3 ranks: weights differ (2 training runs; planted fault: drop)"
    ]


def test_regressions_are_grouped_too():
    rows = sweep(["host"], ["all_reduce"])
    changes = [compared(row, "REGRESSED" if row["bytes"] >= 1 << 18 else "SAME") for row in rows]
    (group,) = group_changes(results_of(rows, comparison=changes), ["REGRESSED"])
    assert (group.title, len(group.rows)) == ("host all_reduce sum, from 256 KiB up", 4)


def test_ranks_are_told_as_ranges():
    assert rank_phrase([9, *range(6)]) == "ranks 0-5 and 9"
    assert rank_phrase(range(0, 1024, 2)) == "ranks 0, 2, 4 and 509 more"
    assert rank_phrase(rank for rank in range(160) if rank // 8 % 2) == "ranks 8-15, 24-31, 40-47 and 56 more"
