"""A verdict is about the library that the ranks really had, and a crash is told in that library's words."""

import pytest

from tests.support.pipeline import run_stages

SUITE = {"backends": "mpi", "ranks": 1, "collectives": "all_reduce", "counts": 16, "timing": 0, "iterations": 1}


def config(**variables):
    return {"soc": "host", "environments": {"e": variables}, "suites": SUITE}


@pytest.mark.parametrize("content", [None, "not a library"])
def test_a_preload_that_the_loader_drops_is_refused(tmp_path, content):
    if content:
        (tmp_path / "such.so").write_text(content)
    ran = run_stages(tmp_path, config(LD_PRELOAD=tmp_path / "such.so"))
    assert ran.code == 2 and f"LD_PRELOAD names {tmp_path}/such.so, which could not be loaded" in ran.output


def test_an_assertion_is_quoted_wherever_the_failure_is_shown(wrapper, tmp_path):
    ran = run_stages(tmp_path, config(LD_PRELOAD=wrapper, ASSERTS=16))
    assert ran.cases[["status", "cause"]].values.tolist() == [["CRASH", "died of SIGABRT"]]
    files = [(ran.out / name).read_text() for name in ("summary.md", "cases.csv", "junit.xml")]
    assert all("the ring has no room" in text for text in (ran.output, *files))
