"""A verdict is about the library that the ranks really had, and a crash is told in that library's words."""

import os
import subprocess

import pytest

from tests.support.pipeline import run_stages

SUITE = {"backends": "mpi", "ranks": 1, "collectives": "all_reduce", "counts": 16, "timing": 0, "iterations": 1}


def config(**variables):
    return {"soc": "host", "environments": {"e": variables}, "suites": SUITE}


def build(library, source, *flags):
    library.parent.mkdir(exist_ok=True)
    subprocess.run(
        ["c++", "-shared", "-fPIC", "-xc++", "-", "-o", library, *flags], input=source, text=True, check=True
    )


@pytest.mark.parametrize("content", [None, "not a library"])
def test_a_preload_that_the_loader_drops_is_refused(tmp_path, content):
    if content:
        (tmp_path / "such.so").write_text(content)
    ran = run_stages(tmp_path, config(LD_PRELOAD=tmp_path / "such.so"))
    assert ran.code == 2 and f"LD_PRELOAD names {tmp_path}/such.so, which could not be loaded" in ran.output


def test_a_library_of_the_same_size_and_time_or_earlier_on_the_path_is_tested_again(tmp_path):
    """The preloaded library stays the same; the one that it needs changes."""
    needed = tmp_path / "second/libneeded.so"
    source = 'extern "C" int code() {{ return {}; }}'.format
    build(needed, source(0))
    layer = 'extern "C" int code(); '
    layer += 'extern "C" int MPI_Allreduce() { return code(); }'
    build(tmp_path / "liblayer.so", layer, f"-L{needed.parent}", "-Wl,--no-as-needed", "-lneeded")
    (tmp_path / "first").mkdir()
    path = f"{tmp_path / 'first'}:{needed.parent}"

    def outcome():
        ran = run_stages(tmp_path, config(LD_PRELOAD=tmp_path / "liblayer.so", LD_LIBRARY_PATH=path))
        return ran.cases["status"].item()

    assert outcome() == "FAIL"  # it returns without a result
    before = needed.stat()
    build(needed, source(3))
    os.utime(needed, ns=(before.st_atime_ns, before.st_mtime_ns))
    assert needed.stat().st_size == before.st_size
    assert outcome() == "CRASH"  # it returns an error
    build(tmp_path / "first/libneeded.so", source(0))
    assert outcome() == "FAIL"


def test_an_assertion_is_quoted_wherever_the_failure_is_shown(wrapper, tmp_path):
    ran = run_stages(tmp_path, config(LD_PRELOAD=wrapper, ASSERTS=16))
    assert ran.cases[["status", "cause"]].values.tolist() == [["CRASH", "died of SIGABRT"]]
    files = [(ran.out / name).read_text() for name in ("summary.md", "cases.csv", "junit.xml")]
    assert all("the ring has no room" in text for text in (ran.output, *files))
