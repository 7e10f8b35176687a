"""Which finished launches a change makes the next run start again."""

import json
import os
import shutil
import sys

import pytest

from tests.support import NAMESPACES, REPO, finish, require_namespaces, site_mpi, start
from tests.support.pipeline import write_config

ALL = {"host", "mpi", "gloo"}

# Prints the backends that have work to do, then marks that work as done.
_OPEN = """
import json, sys
from pathlib import Path
from rankproof.model.libraries import file_signature
from rankproof.pipeline.results_folder import open_run
from rankproof.plan.request import Request

folder = Path(sys.argv[1])
run = open_run(Request(folder / "results", folder / "config.yaml", fresh="fresh" in sys.argv[2:]))
for launch in [study.launch for study in run.pending]:
    (done := folder / "results/runs" / launch.folder).mkdir(parents=True)
    (done / "done").touch()
    (done / "attempt-1").mkdir()
    (done / "attempt-1/begin.json").touch()
    loaded = [folder / "libfabric.so"] * (launch.backend == "gloo")
    (done / "loaded.json").write_text(json.dumps({str(path): file_signature(str(path)) for path in loaded}))
print(json.dumps([study.launch.backend for study in run.pending]))
"""


@pytest.fixture
def pending(tmp_path):
    """Runs from a copy of the sources, so that a test can change them."""
    for name in ("workflow", "kernels", "config", "reports"):
        shutil.copytree(REPO / name, tmp_path / "checkout" / name)
    (tmp_path / "libfabric.so").write_text("1.0")
    (tmp_path / "libmpi.so").write_text("1.0")
    mpi = {"site": {"launcher": site_mpi("mpich") / "bin/mpiexec", "library": tmp_path / "libmpi.so"}}
    write_config(tmp_path, {"soc": "host", "mpi": mpi, "suites": [{"backends": sorted(ALL)}]})

    def open_run(*arguments, inside=(), **variables):
        env = variables | {"PYTHONPATH": str(tmp_path / "checkout/workflow")}
        done = finish(start(*inside, sys.executable, "-c", _OPEN, tmp_path, *arguments, env=env, cwd=tmp_path))
        assert done.returncode == 0, done.stdout
        return set(json.loads(done.stdout))

    assert open_run() == ALL
    return open_run


def append(path, text):
    path.write_text(path.read_text() + text)


def test_a_changed_file_reruns_what_it_touches(pending, tmp_path):
    for name, touched in {
        "checkout/reports/style/screen.css": set(),
        "checkout/kernels/host/direct.cpp": {"host"},
        "checkout/kernels/check/check.cpp": ALL,
        "checkout/workflow/rankproof/distributed/uneven.py": {"gloo"},
        "libmpi.so": {"mpi"},
        "libfabric.so": {"gloo"},  # known only because its ranks had mapped it
    }.items():
        append(tmp_path / name, "\n")
        assert pending() == touched, name


def test_the_environment_under_test_counts_and_no_other(pending):
    assert pending(EDITOR="ed") == set()
    assert pending("fresh") == ALL
    assert pending(UCX_TLS="tcp") == ALL


@pytest.mark.skipif(len(os.sched_getaffinity(0)) < 2, reason="needs two cores, to take one away")
def test_another_machine_reruns_all(pending):
    require_namespaces()
    assert pending(inside=[*NAMESPACES, "--uts", "sh", "-c", 'hostname elsewhere && exec "$@"', "sh"]) == ALL
    assert pending(inside=["taskset", "--cpu-list", min(os.sched_getaffinity(0))]) == ALL
