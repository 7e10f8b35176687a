"""The recipe of docs/architecture.md, followed in a copy of the package."""

import os
import shutil
from pathlib import Path

import pytest
import yaml

from rankproof.model.common.paths import CONFIGS, PACKAGE, ROOT
from tests.support import REPO
from tests.support.pipeline import run_stages

ROWS = """
        BackendSpec("postal", "postal:PostalBackend", "mpi", collectives=("all_gather",)),
        BackendSpec("vendor", "vendor:VendorBackend", "torch", packages=("torch",), collectives=("all_reduce",)),"""
LAST_ROW = "\n    )\n}\n"
BACKENDS = ["postal", "vendor"]


@pytest.fixture(scope="module")
def ran(tmp_path_factory):
    folder = tmp_path_factory.mktemp("recipe")
    package = shutil.copytree(PACKAGE, folder / "workflow/rankproof")
    for name in ("kernels", "reports", "config", "Snakefile", "workflow/rules", "workflow/profiles"):
        (folder / name).symlink_to(ROOT / name)

    table = package / "model/backends.py"
    assert table.read_text().count(LAST_ROW) == 1
    table.write_text(table.read_text().replace(LAST_ROW, ROWS + LAST_ROW))
    for backend in BACKENDS:
        shutil.copy(Path(__file__).with_name(f"{backend}.py"), package / "backends")

    [edges] = yaml.safe_load((CONFIGS / "edges.yaml").read_text())["suites"]
    edges |= {"backends": BACKENDS, "ranks": [2], "launcher": "mpiexec"}  # torchrun is slow to start
    stale = edges | {"name": "stale", "counts": [1025], "inject": {"fault": "stale", "rank": 1}}
    paths = os.pathsep.join([str(package.parent), str(REPO)])
    return run_stages(folder, {"suites": [edges, stale]}, inside=["env", f"PYTHONPATH={paths}"])


@pytest.mark.parametrize(("backend", "collective"), [("postal", "all_gather"), ("vendor", "all_reduce")])
def test_a_row_and_an_adapter_pass_the_edges_and_fail_on_stale_data(ran, backend, collective):
    assert ran.code == 1, ran.output
    rows = ran.cases[ran.cases["backend"] == backend]
    edges, stale = (rows[(rows["suite"] == name) & (rows["collective"] == collective)] for name in ("edges", "stale"))
    assert len(edges) >= 19
    assert set(edges["status"]) == {"PASS"}
    assert set(zip(stale["status"], stale["cause"], strict=True)) == {("FAIL", "stale data")}
    assert set(rows[rows["collective"] != collective]["status"]) <= {"SKIP"}
