"""What a run does with the one that its folder holds. It measures again, and loses nothing."""

import json
import shutil
import subprocess
from pathlib import Path

import pytest
from click.testing import CliRunner

from rankproof.analysis.results import read_results
from rankproof.cli import main
from rankproof.model.common.errors import UsageError
from rankproof.model.stored.folder import Keeping
from rankproof.model.stored.withheld import holds_withheld
from rankproof.pipeline.results_folder import open_run
from rankproof.plan.request import Request
from tests.support import rankproof
from tests.support.pipeline import begun, run_stages, write_config

SUITE = {"backends": "mpi", "ranks": 1, "collectives": "all_reduce", "counts": 16, "timing": 0, "iterations": 1}
OWN_TEST = {"name": "own", "command": "sh test.sh", "judge_by": "exit_status", "ranks": 1}


@pytest.fixture(scope="module")
def config(tmp_path_factory):
    """Its suite fails, and so has a reproducer."""
    layer = tmp_path_factory.mktemp("layer") / "libidle.so"
    source = "int MPI_Allreduce() { return 0; } int MPI_Allreduce_c() { return 0; }"
    subprocess.run(["cc", "-shared", "-fPIC", "-xc", "-", "-o", layer], input=source, text=True, check=True)
    suites = [SUITE | {"name": "idle", "environments": "idle"}, OWN_TEST | {"environments": "plain"}]
    return {"soc": "host", "environments": {"idle": {"LD_PRELOAD": layer}, "plain": {}}, "suites": suites}


@pytest.fixture(scope="module")
def first(config, tmp_path_factory):
    """In a folder where the user has files with names like ours."""
    home = tmp_path_factory.mktemp("first")
    (home / "results/reproducers").mkdir(parents=True)
    for name in ("results/reproducers/mine.c", "results/bad-nodes.txt"):
        (home / name).write_text("mine")
    (home / "test.sh").write_text("exit 0")
    config["directory"] = home
    ran = run_stages(home, config)
    assert list(ran.cases["status"]) == ["FAIL", "PASS"], ran.output
    return ran


@pytest.fixture
def out(first, tmp_path):
    (first.out.parent / "test.sh").write_text("exit 0")
    return Path(shutil.copytree(first.out, tmp_path / "results"))


def contents(folder):
    files = (path for path in folder.rglob("*") if path.is_file() and ".rankproof" not in path.parts)
    return {path.relative_to(folder): path.read_bytes() for path in files}


def opened(out, config, **options):
    run = open_run(Request(out, write_config(out.parent, config), **options))
    run.lock.release()
    return run


def test_a_finished_run_is_measured_again_and_kept_whole(first, config, out):
    (first.out.parent / "test.sh").write_text("exit 1")
    reproducer = out / first.cases["reproducer"][0]
    reproducer.write_text("edited")
    (out / "runs/notes.txt").write_text("mine")
    again = run_stages(out.parent, config)
    assert list(again.cases["status"]) == ["FAIL", "FAIL"]
    assert not begun(out).items() & begun(first.out).items()
    assert begun(out / "previous") == begun(first.out)
    assert list(read_results(out / "previous").cases["status"]) == ["FAIL", "PASS"]
    assert "MPI_Allreduce" in (out / again.cases["reproducer"][0]).read_text()

    assert rankproof("report", out).returncode == 1
    opened(out, config)  # which replaces `previous`
    assert list(read_results(out / "previous").cases["status"]) == ["FAIL", "FAIL"]
    assert reproducer.read_text() == "edited"
    assert {(out / name).read_text() for name in ("reproducers/mine.c", "bad-nodes.txt", "runs/notes.txt")} == {"mine"}


def test_continue_keeps_finished_studies_and_says_so(first, config, out):
    changed = config | {"suites": [config["suites"][0], config["suites"][1] | {"name": "other"}]}
    again = run_stages(out.parent, changed, "--continue")
    assert [name.split("-")[0] for name, _ in begun(out).items() - begun(first.out).items()] == ["other"]
    assert [(bool(study["finished"]), study["kept"]) for study in again.manifest["studies"]] == [(1, 1), (1, 0)]
    assert "kept from an earlier run" in (out / "report.html").read_text()
    assert begun(out / "previous") == begun(first.out)


def test_a_run_that_was_cut_off_carries_on_but_not_on_another_stack(config, out, monkeypatch):
    next(out.glob("runs/own-*/done")).unlink()
    assert [study.launch.suite for study in opened(out, config).pending] == ["own"]
    assert len(opened(out, config, dry_run=True, keeping=Keeping.NOTHING).pending) == 2
    monkeypatch.setenv("UCX_TLS", "tcp")
    assert len(opened(out, config).pending) == 2


def test_a_finished_run_without_some_records_is_still_finished(first, config, out):
    shutil.rmtree(next(out.glob("runs/idle-*")))
    CliRunner().invoke(main, ["report", str(out)], catch_exceptions=False)
    assert len(opened(out, config).pending) == 2
    assert list(read_results(out / "previous").cases["status"]) == ["FAIL", "PASS"]


def test_report_waits_for_a_run_to_end_and_clears_up_after_a_killed_one(config, out):
    run = open_run(Request(out, write_config(out.parent, config)))
    assert CliRunner().invoke(main, ["report", str(out)]).exit_code == 2
    assert holds_withheld(out) and not (out / "summary.json").exists()
    run.lock.release()
    assert CliRunner().invoke(main, ["report", str(out)]).exit_code == 1
    assert not holds_withheld(out)


def test_a_run_without_results_never_replaces_one_that_has_some(first, config, out):
    for keeping in (Keeping.UNFINISHED_RUN, Keeping.NOTHING):
        opened(out, config, keeping=keeping)
        assert not (out / "summary.json").exists()
        assert json.loads((out / "previous/summary.json").read_text()) == first.summary


@pytest.mark.parametrize(
    ("change", "message"),
    [
        ({"mpi": {"site": {"launcher": "no-such-mpiexec"}}}, "no-such-mpiexec was not found"),
        ({"environments": {}, "suites": SUITE | {"launcher": "mpirunn -n {ranks}"}}, "mpirunn was not found"),
        ({"soc": "sm_9"}, "sm_9"),
        ({"suites": [], "hunt": {}}, "holds a whole run"),
    ],
)
def test_a_run_that_is_refused_changes_nothing(first, config, out, change, message):
    with pytest.raises(UsageError, match=f"(?s){message}.*is from an earlier run"):
        opened(out, config | change)
    assert contents(out) == contents(first.out)


def test_a_search_or_a_part_goes_beside_the_sign_off(first, config, out):
    assert opened(out, config | {"suites": [], "hunt": {}}, may_move=True).out == out / "hunt"
    assert opened(out, config, suites=["own"], may_move=True).out == out / "rerun"
    assert contents(out).items() >= contents(first.out).items()


@pytest.mark.parametrize("name", ["report.html", "previous/notes.txt"])
def test_a_folder_of_someone_elses_is_refused(config, tmp_path, name):
    path = tmp_path / "results" / name
    path.parent.mkdir(parents=True)
    path.write_text("mine")
    with pytest.raises(UsageError, match="choose another folder"):
        opened(tmp_path / "results", config)
    assert [each.name for each in tmp_path.glob("results/*")] == [Path(name).parts[0]] and path.read_text() == "mine"
