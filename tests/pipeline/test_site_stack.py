"""The site's own MPIs, shell set-up and environments."""

import pytest

from tests.support import site_mpi
from tests.support.pipeline import run_stages

ALGORITHM = "MPIR_CVAR_ALLREDUCE_INTRA_ALGORITHM"
SUITE = {"backends": "mpi", "collectives": "all_reduce", "sizes": "1K", "timing": 0, "environments": "plain"}


@pytest.fixture(scope="module")
def ran(tmp_path_factory):
    folder = tmp_path_factory.mktemp("site")
    mpich, open_mpi, intel = map(site_mpi, ("mpich", "openmpi", "intel"))
    (folder / "modules.sh").write_text(f'module() {{ [ "$2" = openmpi ] && PATH="{open_mpi}/bin:$PATH"; }}\n')
    intel_variables = {"I_MPI_ROOT": intel, "LD_LIBRARY_PATH": intel / "lib", "I_MPI_FABRICS": "shm"}
    config = {
        "soc": "host",
        "setup": "source modules.sh",
        "mpi": {
            "mpich": {"launcher": mpich / "bin/mpiexec"},
            "open": {"setup": "module load openmpi"},
            "intel": {"launcher": intel / "bin/mpiexec", "env": intel_variables},
            "mixed": {"launcher": mpich / "bin/mpiexec", "library": open_mpi / "lib/libmpi.so.40"},
        },
        "environments": {"plain": {}, "broken": {ALGORITHM: "no_such_algorithm"}},
        "suites": [
            SUITE | {"name": "sites", "mpi": ["embedded", "mpich", "open", "intel"]},
            SUITE | {"name": "crowded", "mpi": "open", "ranks": 5},
            SUITE | {"name": "mixed", "mpi": "mixed"},
            SUITE | {"name": "variables", "mpi": "mpich", "environments": ["plain", "broken"]},
        ],
    }
    return run_stages(folder, config)


def test_each_installation_runs_its_own_library(ran):
    cases = ran.suite("sites")
    assert list(cases["status"]) == ["PASS"] * 4, ran.output
    assert cases["case_id"].is_unique
    loaded = {library["mpi"]: library for library in ran.manifest["libraries"]}
    assert [name for name, library in loaded.items() if library["embedded"]] == [""]
    for name, prefix, banner in (("mpich", "mpich", "MPICH"), ("open", "openmpi", "Open"), ("intel", "intel", "Intel")):
        assert loaded[name]["path"].startswith(str(site_mpi(prefix).resolve())) and banner in loaded[name]["library"]


def test_open_mpi_may_have_more_ranks_than_cores(ran):
    assert list(ran.suite("crowded")["status"]) == ["PASS"]


def test_a_launcher_of_another_mpi_is_explained(ran):
    case = ran.suite("mixed").iloc[0]
    assert case["status"] in ("FAIL", "CRASH")
    assert "launcher" in case["reason"] and "libmpi.so.40" in case["reason"]


def test_an_environment_reaches_the_ranks(ran):
    cases = ran.suite("variables")
    assert dict(zip(cases["environment"], cases["status"], strict=True)) == {"plain": "PASS", "broken": "NOT_RUN"}
    assert "no_such_algorithm" in cases["reason"].iloc[1]
    having = [launch for launch in ran.manifest["launches"] if ALGORITHM in launch["environment"]]
    assert len(having) == 1 and ALGORITHM not in ran.manifest["environment"]


def test_a_failing_set_up_line_is_named(tmp_path):
    ran = run_stages(tmp_path, {"setup": "module load nothing", "suites": {"backends": "mpi"}})
    assert ran.code == 2 and "set-up failed: module load nothing" in ran.output
