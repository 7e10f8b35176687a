"""What the survey found at the site, for the plan to be resolved with."""

from dataclasses import dataclass, field
from typing import Any

Answer = dict[str, Any]  # of one node's probe


@dataclass(frozen=True)
class Findings:
    """About the nodes of one drafted launch."""

    refusal: str = ""  # why it cannot run there; an error only if the launch stays in the plan
    nodes: list[Answer] = field(default_factory=list)  # each with the launch's own `socs`, and the node's `identity`
    cores: int = 0  # of a node that a scheduler gives
    memory_mb: int = 0


@dataclass(frozen=True)
class Survey:
    findings: list[Findings]  # in the order of the drafted launches
    cluster: dict[str, str]  # how Slurm's commands find their cluster
    embedded_mpi: str  # the real path of its library
    saw_nodes: bool  # False where the executor gives no way to reach them
    allocated: tuple[str, ...] = ()  # the hosts of the allocation around this run

    @property
    def answers(self) -> list[Answer]:
        return [answer for found in self.findings for answer in found.nodes]
