"""Settings that real libraries take, reject, do not know or ignore."""

import pytest

from rankproof.evidence.library_warnings import printed_warnings
from tests.support.pipeline import run_stages

SUITE = {"name": "s", "backends": "mpi", "collectives": "all_reduce", "ranks": 2, "sizes": [64, 128], "timing": 0.001}
FORCED = "OMPI_MCA_coll_tuned_allreduce_algorithm"
DYNAMIC = {"OMPI_MCA_coll_tuned_use_dynamic_rules": "yes"}


def run(folder, environments, mpi=None, suite=None, **options):
    config = {"environments": environments, "suites": [SUITE | (suite or {})]}
    return run_stages(folder, config | ({"mpi": {"site": mpi}} if mpi else {}), **options)


def warned(ran, environment):
    return [warning["text"] for warning in ran.manifest["warnings"] if warning["environment"] == environment]


def rejection(ran, environment):
    rows = ran.cases[ran.cases["environment"] == environment]
    assert set(zip(rows["status"], rows["cause"], strict=True)) == {("NOT_RUN", "setting rejected")}
    assert rows["time_us"].isna().all()
    assert ran.code == 1
    return rows["reason"].iloc[0]


def passed(ran):
    return set(ran.cases.loc[ran.cases["status"] == "PASS", "environment"])


@pytest.mark.parametrize("name", ["openmpi", "openmpi4"])
def test_open_mpi(tmp_path, installation, name):
    sound = {FORCED: "ring", "OMPI_MCA_btl_vader_eager_limit": "8k", "OMPI_MCA_plm_slurm_args": "--quiet"}
    environments = {
        "sound": DYNAMIC | sound,
        "rejected": DYNAMIC
        | {FORCED: 99, "OMPI_MCA_coll_basic_priority": "high", "OMPI_MCA_coll_tuned_dynamic_rules_filename": "/no"},
        "doubtful": {FORCED: 4, FORCED.removesuffix("m"): 4, "MPIR_CVAR_NOLOCAL": 1, "OMPI_MCA_coll_none_x": 1},
    }
    ran = run(tmp_path, environments, installation(name))
    assert passed(ran) == {"sound", "doubtful"}
    reason = rejection(ran, "rejected")
    assert all(words in reason for words in (FORCED, "rabenseifner", "takes a number", "no such file"))
    assert warned(ran, "sound") == []
    assert sorted(warned(ran, "doubtful")) == [
        "MPIR_CVAR_NOLOCAL is a setting of MPICH, and Open MPI does not read it",
        "OMPI_MCA_coll_none_x changed nothing: Open MPI did not load a component coll_none",
        f"{FORCED}=4 changed nothing: it needs OMPI_MCA_coll_tuned_use_dynamic_rules=1",
        f"Open MPI does not know {FORCED[:-1]}, so it changed nothing; did you mean {FORCED}?",
    ]


def test_mpich_and_the_search_path(tmp_path):
    forced = "MPIR_CVAR_ALLREDUCE_INTRA_ALGORITHM"
    environments = {
        "sound": {forced: "ring", "MPICH_DEVICE_COLLECTIVES": "none", "MPIR_CVAR_NO_LOCAL": 0},
        "rejected": {forced: "rign"},
        "doubtful": {forced: "ring", "LD_LIBRARY_PATH": f"{tmp_path}:/no/such"},
    }
    ran = run(tmp_path, environments, env={"MPIR_CVAR_NOLOKAL": "1", "MPICH_DIR": "/opt", "OMPI_MCA_btl": "self"})
    assert passed(ran) == {"sound", "doubtful"}
    assert f"MPICH cannot parse {forced}=rign; it takes auto, nb, smp," in rejection(ran, "rejected")
    inherited = "MPICH does not know MPIR_CVAR_NOLOKAL, so it changed nothing; did you mean MPIR_CVAR_NOLOCAL?"
    assert warned(ran, "sound") == [inherited]
    assert warned(ran, "doubtful") == [
        "LD_LIBRARY_PATH names /no/such, and there is no such folder",
        inherited,
        f"{forced}=ring may change nothing: the device's own algorithm comes first; "
        "set MPIR_CVAR_DEVICE_COLLECTIVES=none",
        f"LD_LIBRARY_PATH names {tmp_path}, and the ranks loaded nothing from it",
    ]
    idle = [warning["text"] for warning in ran.manifest["warnings"] if warning["kind"] == "idle"]
    assert [text.split()[0] for text in idle] == ["LD_LIBRARY_PATH"] * 2  # a shell's variable was not asked for


def test_intel_mpi(tmp_path, installation):
    environments = {
        "sound": {"I_MPI_ADJUST_ALLREDUCE": 2},
        "ignored": {"I_MPI_ADJUST_ALLREDUCE": 99},
        "unreadable": {"I_MPI_SPIN_COUNT": "many"},
        "doubtful": {"I_MPI_ADJUST_BCST": 1},
    }
    ran = run(tmp_path, environments, installation("intel"))
    assert passed(ran) == {"sound", "doubtful"}
    assert "Incorrect algorithm: ALLREDUCE=99, will be ignored" in rejection(ran, "ignored")
    assert "cannot parse I_MPI_SPIN_COUNT=many" in rejection(ran, "unreadable")
    [warning] = ran.manifest["warnings"]
    assert "I_MPI_ADJUST_BCST environment variable is not supported" in warning["text"]


def test_gloo(tmp_path):
    variables = {"GLOO_SOCKET_IFNAME": "lo", "GLOO_SOCKET_IFACE": "lo", "I_MPI_FABRICS": "shm"}
    ran = run(tmp_path, {"e": variables}, suite={"backends": "gloo"})
    assert ran.code == 3, ran.output
    assert warned(ran, "e") == [
        "no library that the ranks loaded knows GLOO_SOCKET_IFACE, so it changed nothing",
        "I_MPI_FABRICS is a setting of Intel MPI, and no launch with it used MPI",
    ]


def test_a_warning_that_every_rank_prints_counts_once(tmp_path):
    for rank in range(3):
        line = f"[17000{rank}.1] [node{rank}:4{rank}:0] parser.c:2036 UCX  WARN  unused environment variable: UCX_TSL"
        (tmp_path / f"rank-{rank}.log").write_text(f"starting\n{line}\n" * 5000)
    [printed] = printed_warnings(tmp_path)
    assert printed.text.endswith("UCX WARN unused environment variable: UCX_TSL")
