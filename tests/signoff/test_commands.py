"""`rankproof import` and `rankproof compare`, as a user calls them."""

import json

import pytest
from click.testing import CliRunner

from rankproof.analysis.results import read_results
from rankproof.cli import main
from rankproof.model.stored.records import MAX_LOG_BYTES
from tests.signoff.logs import nccl_log, nccl_row, osu_log, sample


@pytest.fixture
def call(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    (tmp_path / "good.log").write_text(nccl_log(nccl_row()))
    (tmp_path / "osu.log").write_text(osu_log("Allgather Latency", "# Size  Avg Latency(us)", "1048576 90.00"))
    return lambda line: CliRunner().invoke(main, line.split(), catch_exceptions=False)


def test_flags_supply_only_what_a_log_lacks(call, tmp_path):
    (tmp_path / "bare.log").write_text(nccl_log(nccl_row(), name=""))
    said = call("import bare.log osu.log").output
    assert "bare.log: the log does not name its collective" in said
    assert "osu.log: the log does not give its rank count" in said
    assert call("import bare.log osu.log --collective AllReduce --ranks 8").exit_code == 0
    cases = read_results(tmp_path / "imported").cases.drop_duplicates("suite")
    assert cases[["collective", "ranks", "bytes"]].to_numpy().tolist() == [
        ["all_reduce", 2, 1024],
        ["all_gather", 8, 8 << 20],
    ]


def test_unchecked_rows_pass_only_when_allowed(call):
    refused = call("import osu.log")
    assert (refused.exit_code, "--allow-unchecked" in refused.output) == (3, True)
    assert call("import osu.log --allow-unchecked").exit_code == 0


@pytest.mark.parametrize(
    ("content", "words"), [(b"hello\n", "is not a log"), (b"", "is empty"), (bytes(range(256)), "is not a log")]
)
def test_an_unknown_file_is_refused_by_name_and_nothing_is_lost(call, tmp_path, content, words):
    call("import good.log")
    (tmp_path / "notes.txt").write_bytes(content)
    refused = call("import good.log notes.txt")
    assert (refused.exit_code, f"notes.txt {words}" in refused.output) == (2, True)
    assert len(read_results(tmp_path / "imported").cases) == 2


def test_no_file_of_an_import_holds_a_secret_from_a_log(call, tmp_path):
    variables = ["NCCL_ALGO=Ring", 'SITE_NOTE=a "hush" b', "NCCL_API_KEY=hush", "LAST=hush hush"]
    whole = sample("nccl_J.json").replace('"env": []', f'"env": {json.dumps(variables)}')
    (tmp_path / "whole.json").write_text(whole)
    (tmp_path / "killed.json").write_text(whole[: whole.rindex("hush")])
    traced = "+ export HF_TOKEN='a hush'\nPROXY=http://me:hush@proxy\nNCCL_DEBUG=INFO\n"
    (tmp_path / "job.out").write_text(f"{traced}{nccl_log(nccl_row(), footer='')}9 Killed   HF_TOKEN=hush ./perf\n")
    call("import whole.json killed.json job.out")
    files = [path for path in (tmp_path / "imported").rglob("*") if path.is_file()]
    assert [path.name for path in files if b"hush" in path.read_bytes()] == []
    copies = tmp_path / "imported/runs/import"
    assert json.loads((copies / "whole.json").read_text())["env"][0] == "NCCL_ALGO=Ring"
    assert "NCCL_DEBUG=INFO" in (copies / "job.out").read_text()
    assert call(f"import {copies}/whole.json --out again").exit_code == 0


def test_a_log_past_the_limit_is_refused(call, tmp_path):
    with (tmp_path / "huge.log").open("wb") as log:
        log.truncate(MAX_LOG_BYTES + 1)
    assert "past the limit of 128 MiB" in call("import huge.log").output


def test_logs_of_one_name_are_kept_apart_and_copied(call, tmp_path):
    for folder in ("a", "b"):
        (tmp_path / folder).mkdir()
        (tmp_path / folder / "out.log").write_text(nccl_log(nccl_row()) * 2 + folder)
    call("import a/out.log b/out.log a/out.log")
    cases = read_results(tmp_path / "imported").cases.drop_duplicates("suite")
    assert cases["suite"].tolist() == ["a/out.log", "a/out.log (run 2)", "b/out.log", "b/out.log (run 2)"]
    assert [(tmp_path / "imported" / log).read_text()[-1] for log in cases["log"]] == list("aabb")


def test_compare_exits_1_on_a_regression(call, tmp_path):
    for name, time in (("old", 100), ("new", 125)):
        (tmp_path / f"{name}.log").write_text("".join(nccl_log(nccl_row(time=time + run)) for run in range(5)))
        call(f"import {name}.log --out {name}")
    assert call("compare old old").exit_code == 0
    assert call("compare old new --threshold 40%").exit_code == 0
    regressed = call("compare old new")
    assert (regressed.exit_code, "2 REGRESSED" in regressed.output) == (1, True)
    assert json.loads((tmp_path / "comparison/summary.json").read_text())["verdict"] == "FAIL"
    assert (tmp_path / "comparison" / read_results(tmp_path / "comparison").cases["log"][0]).is_file()


def test_compare_keeps_the_runs_own_regressions_and_threshold(call, tmp_path):
    for name, time in (("old", 100), ("slow", 200), ("new", 204), ("near", 180)):
        (tmp_path / f"{name}.log").write_text("".join(nccl_log(nccl_row(time=time + run)) for run in range(5)))
        call(f"import {name}.log --out {name}")
    assert call("compare old new --out judged --threshold 30%").exit_code == 1
    again = call("compare slow judged")
    assert (again.exit_code, "own comparison with old (REGRESSED by up to 102%)" in again.output) == (1, True)
    assert call("compare old judged --threshold 150%").exit_code == 0
    assert call("compare near new").exit_code == 1
    assert call("compare near new --out judged --threshold 30%").exit_code == call("compare near judged").exit_code == 0


def test_compare_exits_3_with_one_run_a_side(call, tmp_path):
    (tmp_path / "slow.log").write_text(nccl_log(nccl_row(time=280)))
    (tmp_path / "fast.log").write_text(nccl_log(nccl_row(time=100)))
    assert call("import slow.log --out new").exit_code == call("import fast.log --out old").exit_code == 0
    undecided = call("compare old new")
    assert undecided.exit_code == 3
    assert undecided.output.endswith("to decide it, import the logs of 5 runs of each side\n")


@pytest.mark.parametrize(
    ("line", "words"),
    [
        ("compare old old --out old", "would change old"),
        ("compare old old --out other", "did not write"),
        ("compare old empty", "not a whole results folder"),
        ("compare old old --threshold 0.1", "not a percentage"),
        ("import old/runs/import/good.log --out old", "would change"),
        ("import good.log --collective allgreet", "not one of"),
        ("import empty", "empty is not a file"),
    ],
)
def test_bad_usage_exits_2(call, tmp_path, line, words):
    (tmp_path / "empty").mkdir()
    call("import good.log --out old")
    if "other" in line:
        call("import good.log --out other")
    refused = call(line)
    assert (refused.exit_code, words in refused.output) == (2, True)
    assert (tmp_path / "old/summary.json").exists()
