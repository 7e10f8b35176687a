"""Studies inside one allocation of a real two-node Slurm."""

import sys

from tests.support import finish, start
from tests.support.pipeline import run_stages

# Each launch waits for the other's file, so they end only if they run at once.
_ON_NAMED_HOSTS = """
from pathlib import Path
from rankproof.launch.slurm import current_allocation
from rankproof.launch.supervisor import Cancellation, run_attempts
from rankproof.model.launch import Launch, Placement
from rankproof.model.work import Command
from rankproof.toolchain.build import build

script = "hostname; touch ../$(hostname); until [ -e ../n1 -a -e ../n2 ]; do sleep 0.1; done"
launches = {
    Path(folder).absolute(): Launch(
        "s",
        "mpi",
        1,
        work=Command(("sh", "-c", script)),
        placement=Placement(launcher="srun", hosts=(host,)),
        libraries={"observer": str(build("observer"))},
    )
    for folder, host in (("first", "n2"), ("second", "n1"))
}
run_attempts(launches, current_allocation(), Cancellation())
"""


def test_launches_run_at_once_on_the_hosts_that_they_name(cluster, tmp_path):
    done = finish(start(*cluster.allocation, "env", f"--chdir={tmp_path}", sys.executable, "-c", _ON_NAMED_HOSTS))
    assert done.returncode == 0, done.stdout
    assert [(tmp_path / name / "launcher.log").read_text().split()[-1] for name in ("first", "second")] == ["n2", "n1"]
    assert all('"exited", "code": 0' in (tmp_path / name / "end.json").read_text() for name in ("first", "second"))


def test_two_worlds_are_resident_across_the_nodes(cluster, tmp_path):
    suite = {"backends": "mpi", "collectives": "all_reduce", "sizes": 64, "nodes": 2, "ranks_per_node": 1}
    config = {"soc": "host", "environments": {"a": {}, "b": {}}, "versus": {"old": "a", "new": "b", "time": "1ms"}}
    ran = run_stages(tmp_path, config | {"suites": suite | {"timing": 0.001}}, inside=cluster.allocation)
    assert (ran.code, ran.manifest["versus"]["resident"], ran.manifest["versus"]["launches"]) == (3, True, 1), (
        ran.output
    )
    assert ran.table("comparison")["change"].notna().all()
