"""The Slurm allocation that this process runs in, if any."""

import os
import re
import shutil
import socket
import subprocess
from collections.abc import Sequence
from dataclasses import dataclass

from rankproof.model.common.errors import MissingToolError


@dataclass(frozen=True)
class Allocation:
    job: str
    hosts: tuple[str, ...]
    gpus: int = 0  # per node, for a job that was given them per task: its steps get only that many unless they ask

    def is_here(self, hosts: Sequence[str]) -> bool:
        """Whether the hosts are just this one, which needs no scheduler to reach."""
        name = socket.gethostname()
        return len(hosts) == 1 and hosts[0] in (name, name.partition(".")[0], os.environ.get("SLURMD_NODENAME"))

    def srun(self, hosts: Sequence[str], tasks_per_node: int) -> list[str]:
        """Spells the shape out: a bare srun takes its own from whatever variables are left."""
        return [
            "srun",
            f"--jobid={self.job}",
            f"--nodelist={','.join(hosts)}",
            f"--nodes={len(hosts)}",
            f"--ntasks={len(hosts) * tasks_per_node}",
            f"--ntasks-per-node={tasks_per_node}",
            "--distribution=block",
            "--export=ALL",
            "--overlap",
            "--overcommit",
            "--cpu-bind=none",
            "--kill-on-bad-exit",
            *([f"--gres=gpu:{self.gpus}"] if self.gpus else []),
        ]

    def variables(self, tasks_per_node: int) -> dict[str, str]:
        """What an mpiexec looks for. Snakemake's executor removes them, and then every rank lands on one node."""
        nodes, hosts = str(len(self.hosts)), ",".join(self.hosts)
        return {
            "SLURM_JOBID": self.job,
            "SLURM_NODELIST": hosts,
            "SLURM_JOB_NODELIST": hosts,
            "SLURM_NNODES": nodes,
            "SLURM_JOB_NUM_NODES": nodes,
            "SLURM_TASKS_PER_NODE": f"{tasks_per_node}(x{nodes})",
            "SLURM_CPU_BIND": "none",
            "SLURM_OVERLAP": "1",
            **({"SLURM_GRES": f"gpu:{self.gpus}"} if self.gpus else {}),
        }


def current_allocation() -> Allocation | None:
    job = os.environ.get("SLURM_JOB_ID")
    if not job or not shutil.which("srun"):  # a container inside a job has the variables, but no Slurm
        return None
    nodes = os.environ.get("SLURM_JOB_NODELIST") or _ask("squeue", "--noheader", f"--jobs={job}", "--format=%N")
    hosts = tuple(_ask("scontrol", "show", "hostnames", nodes).split())
    if "SLURM_GPUS_PER_TASK" not in os.environ and "gpu" not in os.environ.get("SLURM_TRES_PER_TASK", ""):
        return Allocation(job, hosts)
    by_node = re.findall(r"\bNodes=.* GRES=(\S+)", _ask("scontrol", "--details", "show", "job", job))
    return Allocation(job, hosts, min(map(count_gpus, by_node), default=0))


def count_gpus(resources: str) -> int:
    """In a list such as `gpu:h100:8(S:0-1),mps:100`."""
    return sum(map(int, re.findall(r"(?:^|,)gpu:(?:[^:,(]+:)?(\d+)(?![\w:])", resources)))


def leaf_switches() -> dict[str, str]:
    """By host. Empty where the site has told Slurm nothing of its network."""
    listing = subprocess.run(["scontrol", "show", "topology"], capture_output=True, errors="replace").stdout
    leaves = re.findall(r"^(?:SwitchName=(\S+) Level=0|BlockName=(\S+)) .*?\bNodes=(\S+)", listing, re.MULTILINE)
    return {
        host: switch or block
        for switch, block, nodes in leaves
        for host in _ask("scontrol", "show", "hostnames", nodes).split()
    }


def _ask(*command: str) -> str:
    answer = subprocess.run(command, capture_output=True, errors="replace")
    if answer.returncode or not answer.stdout.strip():
        raise MissingToolError(f"`{' '.join(command)}` did not name this job's nodes: {answer.stderr.strip()}")
    return answer.stdout.strip()
