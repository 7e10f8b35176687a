"""A stored folder keeps its case ids, even where this release reads a command's output differently."""

import json

import pytest
from click.testing import CliRunner

from rankproof import __version__
from rankproof.analysis.collecting.collect import collect
from rankproof.analysis.results import read_results, write_results
from rankproof.cli import main
from rankproof.model.launch import Launch
from rankproof.model.plan import Plan
from rankproof.model.work import Command
from tests.signoff.logs import sample


@pytest.mark.parametrize(("release", "is_kept"), [("0.1.0", True), (__version__, False)])
def test_reporting_again_renames_no_case_of_an_earlier_release(tmp_path, release, is_kept):
    launch = Launch("rma", "mpi", 2, work=Command(("osu_acc_latency", "-c")), folder="rma")
    Plan({"suites": [{"name": "rma"}]}, [launch], []).write(tmp_path / "plan.json")
    (attempt := tmp_path / "runs/rma/attempt-1").mkdir(parents=True)
    launch.write(attempt / "launch.json")
    (attempt / "begin.json").write_text(json.dumps({"oversubscribed": False}))
    (attempt / "end.json").write_text(json.dumps({"ending": "exited", "code": 0}))
    (attempt / "launcher.log").write_text(sample("osu_acc_passed.log"))
    stored = collect(tmp_path)
    present_ids, earlier_ids = stored.cases["case_id"].tolist(), ["a1", "a2", "a3"]
    stored.manifest["rankproof"] = release
    stored.cases["case_id"] = stored.samples["case_id"] = earlier_ids
    write_results(stored, tmp_path)

    said = CliRunner().invoke(main, ["report", str(tmp_path)], catch_exceptions=False).output
    assert read_results(tmp_path).cases["case_id"].tolist() == (earlier_ids if is_kept else present_ids)
    assert ("kept as they were" in said) == is_kept
