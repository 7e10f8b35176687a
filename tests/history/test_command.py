"""`rankproof history`, on generated folders, on imported ones and on one of the first release."""

import shutil

import pandas as pd
import pytest
from click.testing import CliRunner

from rankproof.cli import main
from tests.formats.test_stored_results import unpack
from tests.support.nights import ROWS, slowed, write_night
from tests.support.reports import fail, rank_rows, training_runs

HOST = {"cpu": "Xeon", "cores": 2, "memory_bytes": 2**36, "kernel": "6.1", "devices": []}


@pytest.fixture(autouse=True)
def in_scratch(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


def run(*arguments, code=0):
    done = CliRunner().invoke(main, list(map(str, arguments)), catch_exceptions=False)
    assert done.exit_code == code, done.output
    return done.output


def table(name, *columns):
    return pd.read_csv(f"history/{name}.csv", dtype={"case_id": str})[list(columns)].values.tolist()


def test_a_step_is_told_with_what_changed_just_then(tmp_path):
    for night in range(5, 13):
        late = night >= 10
        rows = slowed(ROWS, 1.3 if late else 1, lambda row: row is ROWS[-1])
        rows = [row | {"suite": "renamed"} for row in rows] if night >= 8 else rows
        manifest = {"versions": {"nvidia driver": "560" if late else "550", "python": f"3.{11 + (night > 6)}"}}
        write_night(tmp_path, night, rows, manifest=manifest | {"hosts": {"n1": HOST, "n3" if late else "n2": HOST}})
    output = run("history", *sorted(tmp_path.iterdir()))
    reason = "hosts changed from n2 to n3; version of nvidia driver changed from 550 to 560"
    assert table("changes", "case_id", "first_run", "change", "reason") == [
        [ROWS[-1]["case_id"], "night-10", 0.3, reason]
    ]
    for text in (output, (tmp_path / "history/summary.md").read_text(), (tmp_path / "history/report.html").read_text()):
        assert "1 of 8 cases became slower, in night-10" in text and "nvidia driver changed from 550 to 560" in text


@pytest.mark.parametrize(
    "mark",
    [
        {"timer": "native"},
        {"timer_revision": None},
        {"pacing": "back_to_back"},
        {"oversubscribed": True},
        {"simulated": True},
    ],
    ids=str,
)
def test_times_that_were_not_taken_alike_make_no_step(mark, tmp_path):
    other = [row | mark for row in slowed(ROWS, 3)]
    output = run("history", *(write_night(tmp_path, night, other if night < 3 else ROWS) for night in range(6)))
    assert table("changes", "case_id") == []
    assert "not searched for steps" in output
    told = "From night-3 on, 8 cases had another timer" in (tmp_path / "history/summary.md").read_text()
    assert told == (True not in mark.values())


def test_one_case_in_two_suites_has_two_histories(tmp_path):
    for night in range(6):
        write_night(tmp_path, night, [ROWS[0], *slowed([ROWS[0] | {"suite": "=other"}], 1 + night // 3)])
    run("history", *tmp_path.iterdir())
    assert table("changes", "suite", "first_run", "change") == [["'=other", "night-3", 1.0]]


def test_failures_that_come_and_go_are_told_from_those_that_last_or_were_fixed(tmp_path):
    patterns = [".F.F.", "..F-.", "..FFF", ".FF..", "F-F-F"]
    for night in range(5):
        statuses = [{".": "PASS", "F": "FAIL", "-": "NOT_RUN"}[pattern[night]] for pattern in patterns]
        rows = [row | {"status": status} for row, status in zip(ROWS, statuses, strict=False)]
        runs = [training_runs()[0][0] | {"status": "HANG" if night == 0 else "PASS"}]
        write_night(tmp_path, night, rows, {"training": [{"name": "umls"}]}, training=runs)
    assert "2 cases still failing; 3 cases failed now and then" in run("history", *tmp_path.iterdir())
    assert table("failing", "case_id", "pattern", "rate", "first_run") == [
        [ROWS[4]["case_id"], "lasting", 1.0, "night-0"],
        [ROWS[2]["case_id"], "lasting", 0.6, "night-2"],
        [ROWS[0]["case_id"], "intermittent", 0.4, "night-1"],
        [ROWS[1]["case_id"], "intermittent", 0.25, "night-2"],
        [runs[0]["run_id"], "intermittent", 0.2, "night-0"],
    ]


def test_hosts_are_blamed_by_failures_and_by_screens(tmp_path):
    marks = [{"blamed_ranks": "1"}, {"blamed_ranks": "0 1"}, {"blamed_ranks": "0", "known": "reported"}]
    for night in range(3):
        rows = [fail([row], lambda _: night > 0, **mark)[0] for row, mark in zip(ROWS, marks, strict=False)]  # noqa: B023
        ranks = [rank | {"host": f"n{rank['rank']}"} for rank in rank_rows(rows)]
        write_night(tmp_path, night, rows, manifest={"hosts": {"n0": HOST, "n1": HOST}}, ranks=ranks)
    for night, verdict in ((3, "SLOW"), (4, "HANGS")):
        nodes = f"host,verdict,evidence\nn0,UNSURE,\nn1,GOOD,\nn2,{verdict},with 3 partners\nn{night},WRONG,once\n"
        (write_night(tmp_path, night, []) / "nodes.csv").write_text(nodes)
    assert "n2 and n1 were blamed in several runs" in run("history", *tmp_path.iterdir())
    assert table("hosts", "host", "blamed", "runs", "last_run", "evidence") == [
        ["n2", 2, 2, "night-4", "with 3 partners"],
        ["n1", 2, 5, "night-2", f"stale data, on rank 1 in case {ROWS[0]['case_id']}"],
    ]


def test_imports_go_by_name_and_open_beside_a_folder_of_the_first_release(tmp_path):
    for night in (12, 7, 10, 8, 11, 9):
        log = tmp_path / f"{night}.log"
        log.write_text(
            f"# OSU MPI Allreduce Latency Test v7.4\n# Size       Avg Latency(us)\n8  {2 + night // 10}.00\n"
        )
        run("import", log, "--ranks", 2, "--allow-unchecked", "--out", f"nights/{night}/results")
    output = run("history", *tmp_path.glob("nights/*/results"), unpack(1, tmp_path / "first"))
    assert table("changes", "first_run", "change", "reason") == [
        ["10/results", 0.5, "nothing that was recorded changed"]
    ]
    assert "2 cases still failing" in output


def test_a_nightly_pattern_may_match_more_than_whole_runs(tmp_path):
    launches = [{"folder": "runs/a", "finished": "2026-03-01T00:00:00+00:00"}]
    first = write_night(tmp_path, 0, manifest={"launches": launches})
    shutil.copytree(first, tmp_path / "night-0-compared")
    (tmp_path / "latest").symlink_to(first)
    (tmp_path / "killed/.rankproof").mkdir(parents=True)
    for _ in range(2):
        output = run("history", *tmp_path.iterdir())
        assert "killed was left out" in output and "night-0-compared was left out: it holds the same run" in output
        assert "history of 1 run," in (tmp_path / "history/summary.md").read_text()


def test_bad_input_is_refused_and_nothing_is_lost(tmp_path):
    first, second = write_night(tmp_path, 0), write_night(tmp_path, 1)
    (tmp_path / "empty").mkdir()
    assert "empty is not a whole results folder" in run("history", first, "empty", code=2)
    assert "would change" in run("history", first, "--out", first / "history", code=2)
    assert "did not write" in run("history", first, "--out", second, code=2)
    (first / "nodes.csv").write_text("host;verdict\nn1;SLOW\n")
    assert "saved again by a spreadsheet" in run("history", first, code=2)
    (second / "cases.csv").unlink()
    assert "cases.csv cannot be read" in run("history", second, code=2)
    assert not list(tmp_path.rglob("changes.csv"))
