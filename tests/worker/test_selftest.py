"""`rankproof selftest`, and what a FAIL says."""

import shutil
import socket
import subprocess
from dataclasses import replace

import pytest

from rankproof.analysis.results import read_results
from rankproof.model.calls.faults import CONDITION_FAULTS
from rankproof.pipeline.selftest import PROBES, judge
from tests.support import rankproof
from tests.support.pipeline import Ran

CAUGHT_AS = {
    "control": "PASS",
    **dict.fromkeys(["flip_bit", "swap_shards", "shift", "stale", "drop_rank", "double_rank", "overrun"], "FAIL"),
    **dict.fromkeys(["overread", "clobber_input", "intermittent", "skip_call", "disagree"], "FAIL"),
    **dict.fromkeys([*CONDITION_FAULTS, "wrong_world"], "FAIL"),
    **{"hang": "HANG", "crash": "CRASH", "exit": "CRASH"},
}


@pytest.fixture(scope="module")
def ran(tmp_path_factory):
    out = tmp_path_factory.mktemp("selftest") / "self test"
    done = rankproof("selftest", "--out", out)
    return Ran(done.returncode, done.stdout, out)


def test_each_fault_is_caught_and_the_control_passes(ran):
    assert ran.code == 0, ran.output
    assert [line.split()[1] for line in ran.output.splitlines() if line.startswith("ok ")] == list(CAUGHT_AS)
    assert set(zip(ran.cases["suite"], ran.cases["status"], strict=True)) == set(CAUGHT_AS.items())
    assert ((ran.cases["injected"] == "") == (ran.cases["suite"] == "control")).all()
    assert ran.summary["verdict"] == "FAIL"


@pytest.mark.parametrize(
    "change", [{"status": "PASS"}, {"cause": "wrong values"}, {"blamed_ranks": "2"}, {"suite": "another"}]
)
def test_a_fault_that_is_missed_or_wrongly_classed_is_objected_to(ran, change):
    results = read_results(ran.out)
    verdicts = judge(replace(results, cases=results.cases.assign(**change)))
    objected = {verdict.name for verdict in verdicts if verdict.objection}
    assert objected >= {probe.name for probe in PROBES} - {"control"}


def test_a_fail_says_where_to_look(ran):
    ranks = ran.suite("swap_shards", "ranks").set_index("rank")
    assert ranks["status"].tolist() == ["PASS", "FAIL", "PASS"]
    bad = ranks.loc[1]
    assert (bad["host"], bad["wrong"], bad["first_bad_index"], bad["shard"]) == (socket.gethostname(), 2002, 0, 0)
    assert bad["looks_like"] == "another rank's data (rank 1)"
    assert float(bad["expected"]) != float(bad["actual"])
    assert f"rank 1 on {bad['host']}: 2002 wrong, the first at index 0" in ran.suite("swap_shards")["reason"][0]


def test_later_passes_do_not_erase_a_failure(ran):
    [case] = ran.suite("intermittent").itertuples()
    assert case.iterations >= 20
    assert case.failure_rate == pytest.approx(2 / case.iterations)


def test_the_rerun_command_repeats_only_that_case(ran, tmp_path):
    [case] = ran.suite("flip_bit").itertuples()
    done = subprocess.run(case.rerun, shell=True, cwd=tmp_path, capture_output=True, text=True, timeout=300)
    [again] = Ran(done.returncode, done.stdout, ran.out / "rerun").cases.itertuples()
    assert (done.returncode, again.case_id, again.reason) == (1, case.case_id, case.reason)


def test_it_does_not_replace_a_real_runs_results(ran, tmp_path):
    real = shutil.copytree(ran.out, tmp_path / "real")
    (real / "plan.json").write_text((real / "plan.json").read_text().replace('"control"', '"release"'))
    done = rankproof("selftest", "--out", real)
    assert (done.returncode, (real / "cases.csv").exists()) == (2, True)
    assert "results of a real run" in done.stdout
