"""A launch: one start of N ranks, and everything that decides its outcome."""

from dataclasses import dataclass, field, fields
from functools import cached_property
from typing import Any, Self

from rankproof.model.backends import BACKENDS
from rankproof.model.case import Case


@dataclass(frozen=True)
class Fault:
    """A fault planted in a real run, to try the pipeline itself."""

    fault: str
    rank: int
    peer: int | None = None  # for a delay on one link only
    delay_ms: float = 2.0
    min_bytes: int = 0  # cases of other sizes are left alone
    max_bytes: int | None = None

    def applies_to(self, size_bytes: int) -> bool:
        return self.min_bytes <= size_bytes and (self.max_bytes is None or size_bytes <= self.max_bytes)


@dataclass(frozen=True)
class Effort:
    """How hard each case is tried."""

    timeout_s: float = 60.0
    iterations: int | None = None  # checked ones; None chooses by size
    soak_s: float = 0.0
    timing_s: float = 0.05
    memory_budget: int | None = None  # bytes a rank may use beyond its buffers
    restarts: int = 3


@dataclass(frozen=True)
class Placement:
    """Where the ranks run."""

    nodes: int = 1
    gpus: int = 0  # a node
    partition: str = ""
    account: str = ""
    minutes: int | None = None
    launcher: str | tuple[str, ...] = "auto"  # a name, or a command template
    cores: int = 0  # of a node that a scheduler gives
    memory_mb: int = 0  # the most that the scheduler gives on a node; 0 if unknown


@dataclass(frozen=True)
class Stack:
    """The site's software that the ranks load."""

    mpiexec: str = ""
    mpi_library: str = ""
    mpi_kind: str = ""  # of the mpiexec: MPICH, Open MPI or Intel MPI
    setup: tuple[str, ...] = ()  # shell lines, such as `module load`
    variables: dict[str, str] = field(default_factory=dict)
    directory: str = ""  # where the set-up and the ranks start
    clash: str = ""  # why the mpiexec and the library cannot work together


@dataclass(frozen=True)
class Launch:
    """Its work is one of `cases`, `training` or `command`."""

    suite: str
    backend: str
    ranks: int
    soc: str = "host"
    repeat: int = 0
    seed: int = 0
    cases: tuple[Case, ...] = ()
    training: dict[str, Any] | None = None  # the settings of one training run
    command: tuple[str, ...] = ()  # another tool's benchmark
    mpi: str = ""
    environment: str = ""
    effort: Effort = Effort()
    placement: Placement = Placement()
    stack: Stack = field(default_factory=Stack)
    inject: Fault | None = None
    libraries: dict[str, str] = field(default_factory=dict)  # our built kernels: path by name
    no_room: str = ""  # why the ranks cannot even start on these nodes
    folder: str = ""  # under runs/; ends with a hash of all that could change the outcome

    @cached_property
    def task_ids(self) -> tuple[str, ...]:
        """What the ranks enter and leave, in order."""
        if self.training is not None:
            return ("training",)
        return ("command",) if self.command else tuple(case.case_id for case in self.cases)

    @property
    def local_ranks(self) -> int:
        return self.ranks // self.placement.nodes

    @property
    def why_skipped(self) -> str | None:
        """A launch that its backend cannot start stays in the plan, so that its work is reported."""
        if self.command:
            return None
        return self.no_room or BACKENDS[self.backend].why_not_launched(self.ranks, self.placement.nodes)

    def to_json(self) -> dict[str, Any]:
        values = {item.name: getattr(self, item.name) for item in fields(self)}
        parts = {name: values[name] and vars(values[name]) for name in ("effort", "placement", "stack", "inject")}
        return values | parts | {"cases": [case.axes() for case in self.cases]}

    @classmethod
    def from_json(cls, values: dict[str, Any]) -> Self:
        parts: dict[str, Any] = {
            "cases": tuple(Case.from_axes(axes) for axes in values["cases"]),
            "effort": Effort(**values["effort"]),
            "placement": Placement(**_tuples(values["placement"])),
            "stack": Stack(**_tuples(values["stack"])),
            "inject": values["inject"] and Fault(**values["inject"]),
        }
        return cls(**_tuples(values) | parts)


def _tuples(values: dict[str, Any]) -> dict[str, Any]:
    return {name: tuple(value) if isinstance(value, list) else value for name, value in values.items()}
