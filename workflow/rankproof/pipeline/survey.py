"""Asking the nodes that will run the ranks what they have."""

import json
import math
import shutil
import subprocess
import sys
import tempfile
from dataclasses import replace
from functools import cache
from pathlib import Path
from typing import Any

from rankproof.launch.environment import launcher_environment, submitting_environment, with_setup
from rankproof.launch.probe import ANSWER_FILES, QUESTION_FILE
from rankproof.launch.slurm import current_allocation
from rankproof.launch.starting import require_nodes
from rankproof.model.errors import MissingToolError
from rankproof.model.launch import Launch, Placement, Stack

Answer = dict[str, Any]

_PROBE_MINUTES = 5


class Site:
    """This host, the Slurm allocation around it, or the cluster that it submits to."""

    def __init__(self, executor: str, scratch: Path) -> None:
        self.submits = executor != "local"
        self.can_probe = executor in ("local", "slurm")
        self.allocation = None if self.submits else current_allocation()
        self._scratch = scratch

    def ask(self, stack: Stack, placement: Placement, **question: Any) -> list[Answer]:
        """An answer from each node, after the stack's set-up."""
        question = {"mpi": None, "backends": [], "files": [], "programs": [], "detect": False} | question
        with tempfile.TemporaryDirectory(dir=self._scratch, prefix="probe-") as name:
            folder = Path(name).absolute()
            (folder / QUESTION_FILE).write_text(json.dumps(question))
            reach = self._reach(placement)
            if reach and self.submits:
                print("Looking at a compute node; this waits in the queue.", file=sys.stderr)
            probe = with_setup(stack, [sys.executable, "-P", "-m", "rankproof.launch.probe", str(folder)])
            done = subprocess.run(
                ["env", *reach, *probe],
                env=submitting_environment() if self.submits else launcher_environment(through_slurm=bool(reach)),
                stdin=subprocess.DEVNULL,
                capture_output=True,
                errors="replace",
            )
            answers = [json.loads(path.read_bytes()) for path in sorted(folder.glob(ANSWER_FILES))]
        if done.returncode or not answers:
            said = (done.stdout + done.stderr).strip()[-2000:]
            raise MissingToolError(f"could not look at the {'compute nodes' if reach else 'machine'}:\n{said}")
        for answer in answers:
            if "error" in answer:
                raise MissingToolError(answer["error"] + (f"\n(on {answer['host']})" if reach else ""))
        return answers

    def _reach(self, placement: Placement) -> list[str]:
        if self.allocation:
            hosts = self.allocation.hosts[: placement.nodes]
            return [] if self.allocation.is_here(hosts) else [*self.allocation.srun(hosts, 1), "--mpi=none"]
        if not (self.submits and self.can_probe):
            return []
        asked = {"partition": placement.partition, "account": placement.account, "gpus-per-node": placement.gpus}
        return [
            *("srun", "--job-name=rankproof-probe", "--nodes=1", "--ntasks=1", "--mpi=none", "--export=ALL"),
            *(f"--time={_PROBE_MINUTES}", "--mem=500", "--quiet"),
            *(f"--{option}={value}" for option, value in asked.items() if value),
        ]

    def require_nodes(self, launch: Launch) -> None:
        """Slurm takes a job that its partition can never hold, and keeps it waiting."""
        if not self.submits:
            require_nodes(launch, self.allocation)
        elif 0 < (most := len(self._node_memories(launch.placement))) < (nodes := launch.placement.nodes):
            raise MissingToolError(f"{launch.suite} needs {nodes} nodes, and its partition has {most}")

    def _node_memories(self, placement: Placement) -> list[int]:
        return _partition_memories(placement.partition) if self.submits and self.can_probe else []

    def sized(self, placement: Placement, answer: Answer) -> Placement:
        if not (self.submits or self.allocation):
            return placement
        memory_mb = max(self._node_memories(placement), default=0)
        return replace(placement, cores=answer["hardware"]["cores"], memory_mb=memory_mb)

    def identity(self, answer: Answer) -> object:
        """What makes a node the same as last time. A scheduler picks among its nodes, so there the name is no part."""
        hardware = answer["hardware"]
        # The kernel's count of memory moves a little from one boot to the next.
        same = hardware | {"memory_bytes": round(math.log2(hardware["memory_bytes"]) * 8)}
        return same if self.submits else [answer["host"], answer["usable_cores"], same]


@cache
def _partition_memories(partition: str) -> list[int]:
    """Each node's megabytes, by Slurm's figure, which is below the kernel's."""
    if not shutil.which("sinfo"):
        raise MissingToolError("sinfo was not found; --executor slurm needs Slurm's commands on PATH")
    listing = subprocess.run(["sinfo", "--noheader", "--Node", "--format=%P %m"], capture_output=True, text=True)
    rows = (line.split() for line in listing.stdout.splitlines())
    named = partition.split(",")
    return [int(size) for name, size in rows if (name.rstrip("*") in named if partition else name.endswith("*"))]
