"""`rankproof nightly`."""

import pytest
from click.testing import CliRunner

from rankproof.analysis.judging.verdict import decide
from rankproof.cli import main
from tests.signoff.logs import nccl_log, nccl_row
from tests.signoff.test_compare import against, repeated
from tests.support import rankproof
from tests.support.pipeline import run_stages, write_config
from tests.support.reports import sweep

# A benchmark whose times the test sets.
SUITE = {"name": "bench", "backends": "mpi", "ranks": 2, "launcher": "env RANKS={ranks}", "command": "cat times.log"}


def test_a_slower_night_fails_and_the_baseline_stays(tmp_path):
    (tmp_path / "times.log").write_text(nccl_log(nccl_row(time=100)))
    first = run_stages(tmp_path, {"soc": "host", "suites": SUITE})
    assert first.code == 0, first.output
    (tmp_path / "times.log").write_text(nccl_log(nccl_row(time=200)))
    config = write_config(tmp_path, {"soc": "host", "baseline": "results", "suites": SUITE})
    before = config.read_bytes(), (first.out / "cases.csv").read_bytes()

    night = rankproof("nightly", "--config", config, cwd=tmp_path)
    assert (night.returncode, night.stdout.splitlines()[-1][:5]) == (1, "FAIL:"), night.stdout
    assert before == (config.read_bytes(), (first.out / "cases.csv").read_bytes())
    summary = (tmp_path / "nightly/summary.md").read_text()
    assert "REGRESSED" in summary and "and 5 now" in summary and "the history of 1 run" in summary
    assert "REGRESSED" in (tmp_path / "nightly/junit.xml").read_text()
    assert ">FAIL</td>" in (tmp_path / "nightly/history/report.html").read_text()


def test_small_losses_add_up_against_a_baseline_that_stays():
    baseline = repeated(sweep())
    words = [decide(against(baseline, repeated(sweep(), 1.03**night))).word for night in range(4)]
    assert words == ["PASS", "PASS", "FAIL", "FAIL"]


@pytest.fixture
def nightly(tmp_path):
    arguments = ["nightly", "--config", str(write_config(tmp_path, {"suites": SUITE})), "--out", str(tmp_path / "out")]
    return lambda: CliRunner().invoke(main, arguments, catch_exceptions=False)


def test_a_timed_config_needs_a_baseline_and_a_refusal_leaves_no_old_verdict(nightly, tmp_path):
    nightly()
    (tmp_path / "out/summary.md").write_text("PASS, last night")
    refused = nightly()
    assert (refused.exit_code, "has no `baseline`" in refused.output) == (2, True)
    assert not (tmp_path / "out/summary.md").exists()


def test_a_users_own_summary_is_left_alone(nightly, tmp_path):
    (tmp_path / "out").mkdir()
    (tmp_path / "out/summary.md").write_text("mine")
    assert (nightly().exit_code, (tmp_path / "out/summary.md").read_text()) == (2, "mine")
