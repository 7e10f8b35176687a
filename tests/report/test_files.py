"""The four files agree on the verdict, whatever the results hold."""

import json
from xml.etree import ElementTree

import pandas as pd
import pytest
from markdown_it import MarkdownIt

from rankproof.analysis.results import read_results, write_results
from rankproof.pipeline.terminal import print_summary
from rankproof.report import write_reports
from tests.support.reports import compared, fail, rank_rows, results_of, sweep, training_runs

ROWS = sweep(["host"], ["all_reduce"], [2])
BARE = {"suite": "old.log", "backend": "osu", "status": "UNCHECKED", "time_us": 3.0, "timer": "tool"}

SITUATIONS = {
    "passing": ("PASS", {"cases": ROWS}),
    "failing": ("FAIL", {"cases": fail(ROWS, lambda _: True)}),
    "empty": ("UNDECIDED", {}),
    "compile error": ("FAIL", {"cases": ROWS, "manifest": {"errors": ["the build failed:\nerror: no such type"]}}),
    "all skipped": ("UNDECIDED", {"cases": [row | {"status": "SKIP"} for row in ROWS]}),
    "all known": ("UNDECIDED", {"cases": fail(ROWS, lambda _: True, known="reported")}),
    "unchecked": ("UNDECIDED", {"cases": [BARE, BARE | {"bytes": 8}]}),
    "unchecked, allowed": ("PASS", {"cases": [BARE | {"bytes": 8}], "config": {"allow_unchecked": True}}),
    "unread lines": ("UNDECIDED", {"cases": [*ROWS, ROWS[0] | {"status": "SKIP", "cause": "unread lines"}]}),
    "only training": ("PASS", {"training": training_runs()[0]}),
    "training crashed": ("FAIL", {"training": [{"name": "umls", "backend": "gloo", "ranks": 2, "status": "CRASH"}]}),
    "missing": ("FAIL", {"cases": ROWS, "comparison": [sweep(["mpi"])[0] | {"outcome": "MISSING"}]}),
    "bounded": ("PASS", {"cases": ROWS, "comparison": [compared(ROWS[0], "INCONCLUSIVE", 0.06)]}),
    "could be slower": ("UNDECIDED", {"cases": ROWS, "comparison": [compared(ROWS[0], "INCONCLUSIVE", 0.08)]}),
    "strict": ("UNDECIDED", {"cases": [ROWS[0] | {"status": "SKIP"}, *ROWS[1:]], "config": {"strict": True}}),
}


@pytest.mark.parametrize(("word", "parts"), SITUATIONS.values(), ids=SITUATIONS)
def test_every_file_gives_the_same_verdict(word, parts, tmp_path, capsys):
    assert write_reports(results_of(**parts), tmp_path).word == word
    assert json.loads((tmp_path / "summary.json").read_text())["verdict"] == word
    assert f"rankproof: {word}" in (tmp_path / "summary.md").read_text()
    assert f"<title>{word} " in (tmp_path / "report.html").read_text()
    junit = ElementTree.parse(tmp_path / "junit.xml").getroot()
    assert (junit.get("failures") == junit.get("errors") == "0") == (word == "PASS")
    assert print_summary(tmp_path) == {"PASS": 0, "FAIL": 1, "UNDECIDED": 3}[word]
    assert capsys.readouterr().out.splitlines()[-1].startswith(f"{word}: ")


def test_users_text_stays_text_in_markdown_and_xml(tmp_path):
    text = "<b>a</b> | [b](http://c) `d` @everyone \x1b[31m\x00 ]]>"
    rows = [row | {"suite": text} for row in fail(ROWS, lambda _: True, cause=text, reason=text, rerun="```\n# up")]
    write_reports(results_of(rows), tmp_path)
    page = MarkdownIt("commonmark").enable("table").render((tmp_path / "summary.md").read_text())
    assert "&lt;b&gt;a&lt;/b&gt; | [b](http://c) `d`" in page
    assert not any(markup in page for markup in ("<b>", "<a ", "<h1>", "@everyone"))
    suite = ElementTree.parse(tmp_path / "junit.xml").find("testsuite")
    assert suite.get("name") == "<b>a</b> | [b](http://c) `d` @everyone \ufffd ]]>"


@pytest.mark.parametrize("log", ["../private.txt", "link.txt", "{outside}"])
def test_no_file_outside_the_results_folder_gets_into_the_page(log, tmp_path):
    outside, folder = tmp_path / "private.txt", tmp_path / "results"
    outside.write_text("not for the report")
    folder.mkdir()
    (folder / "link.txt").symlink_to(outside)
    write_reports(results_of(fail(ROWS, lambda _: True, log=log.format(outside=outside))), folder)
    assert "not for the report" not in (folder / "report.html").read_text()


def test_ranks_that_wait_in_one_place_share_a_stack(tmp_path):
    rows = fail(sweep(["host"], ["barrier"], [4], [0]), lambda _: True, status="HANG", blamed_ranks="0 1 2 3")
    ranks = [rank | {"detail": f"Current thread 0x7f{rank['rank']}:\n in run"} for rank in rank_rows(rows)]
    write_reports(results_of(rows, ranks=ranks), tmp_path)
    assert "Python stack of ranks 0-3" in (tmp_path / "report.html").read_text()


def test_tables_are_written_as_pandas_would_and_no_cell_is_a_formula(tmp_path):
    texts = ['say "no", twice', "two\r\nlines", "µs", "=1+1", " @SUM(A1)", "'quoted", "-2.5", ""]
    rows = [
        row | {"suite": text} for row, text in zip(fail(sweep(), lambda row: row["bytes"] == 1024), texts, strict=False)
    ]
    results = results_of(rows, ranks=rank_rows(rows))
    write_results(results, tmp_path)
    guarded = results.cases.assign(suite=[*texts[:3], "'=1+1", "' @SUM(A1)", "''quoted", *texts[6:]])
    assert (tmp_path / "cases.csv").read_bytes() == guarded.to_csv(index=False, lineterminator="\r\n").encode()
    again = read_results(tmp_path)
    pd.testing.assert_frame_equal(again.cases, results.cases)
    pd.testing.assert_frame_equal(again.ranks, results.ranks)


def test_a_run_where_everything_fails_differently_still_gives_small_files(tmp_path):
    rows = fail(sweep(["mpi"], ["broadcast"], [2], range(4, 484, 4)), lambda _: True, reason="x" * 100_000)
    write_reports(results_of([row | {"cause": f"cause {row['bytes']} " * 500} for row in rows]), tmp_path)
    assert len((tmp_path / "summary.md").read_text()) < 65_536
    assert (tmp_path / "report.html").stat().st_size < 2_000_000
    assert "And 20 more" in (tmp_path / "report.html").read_text()
