"""What suites and training runs have in common: backends, rank counts and where they run."""

import math
import re
import shlex
from typing import Annotated, Any, ClassVar, Self, cast

from pydantic import BeforeValidator, Field, model_serializer, model_validator

from rankproof.model.backends import BACKENDS, MAX_RANKS
from rankproof.model.calls.faults import CASE_FAULTS, TRAINING_FAULTS
from rankproof.model.launch import Fault
from rankproof.plan.fields import (
    Listed,
    Name,
    Numbers,
    Rank,
    RankCount,
    Seconds,
    Section,
    Size,
    as_list,
    choice,
    unknown,
)

LAUNCHERS = ("auto", "mpiexec", "srun", "torchrun")

BackendName = Annotated[str, choice("backend", BACKENDS)]


def _minutes(value: object) -> object:
    """Slurm's spellings of a time limit, and `90m` or `2h`."""
    text = str(value).strip().lower()
    if match := re.fullmatch(r"(?:(\d+)-)?(\d+):(\d\d):(\d\d)", text):
        days, hours, minutes, seconds = (int(part or 0) for part in match.groups())
        return (days * 24 + hours) * 60 + minutes + math.ceil(seconds / 60)
    if match := re.fullmatch(r"(\d+)\s*(m|min|h|d|)", text):
        return int(match[1]) * {"h": 60, "d": 1440}.get(match[2], 1)
    raise ValueError(f"{value!r} is not a time limit; write minutes, 90m, 2h or HH:MM:SS")


def split_command(value: Any) -> Any:
    return shlex.split(value) if isinstance(value, str) else value


def _launcher(value: Any) -> Any:
    words = split_command(value)
    if not isinstance(words, list) or any("{ranks}" in str(word) for word in words):
        return words
    if len(words) == 1 and str(words[0]).lower() in LAUNCHERS:
        return str(words[0]).lower()
    raise unknown("launcher", value, [*LAUNCHERS, "or a command that holds {ranks}"])


class Inject(Section):
    fault: Annotated[str, choice("fault", CASE_FAULTS | TRAINING_FAULTS)]
    """[Which fault](checker.md#the-selftest)."""
    rank: Rank = 0
    """The rank that has it."""
    peer: Rank | None = None
    """For a `delay` on one link only."""
    delay_ms: Annotated[float, Field(gt=0, le=60_000)] = 2.0
    """The length of a `delay`."""
    min_size: Size = 0
    """Smaller cases are spared."""
    max_size: Size | None = None
    """Larger cases are spared."""

    @model_validator(mode="before")
    @classmethod
    def _name_alone(cls, given: Any) -> Any:
        return {"fault": given} if isinstance(given, str) else given

    def planted(self) -> Fault:
        return Fault(self.fault, self.rank, self.peer, self.delay_ms, self.min_size, self.max_size)


class Job(Section):
    faults: ClassVar[dict[str, str]] = TRAINING_FAULTS
    takes_rank_counts: ClassVar[bool] = True  # from the command line

    name: Name = ""
    """By default `suite-1`, `training-1` and so on."""
    backends: Listed[BackendName] = ["gloo"]
    """What is tested."""
    ranks: Numbers[RankCount] = [2]
    """Rank counts. `all` is one per device, or one per core for backends on the CPU."""
    timeout: Annotated[Seconds, Field(gt=0)] = 60.0
    """Time without progress before a HANG. Ranks get at least 120 s to start."""
    inject: Inject | None = None
    """A planted fault."""
    nodes: Numbers[RankCount] = [1]
    """Node counts. Ranks are spread evenly."""
    ranks_per_node: Numbers[RankCount] | None = None
    """In place of `ranks`; also takes `all`."""
    bind: Annotated[str, choice("binding", ("auto", "core", "none"), {"false": "none", "true": "core"})] = "auto"
    """`auto` binds ranks to cores, except those of a `command` on GPUs."""
    memory: Annotated[Size, Field(ge=1024**2)] | None = None
    """To ask the scheduler for, per node; by default, estimated."""
    gpus: Annotated[int, Field(ge=0, le=64)] | None = None
    """To ask the scheduler for, per node; by default, one per rank on GPU backends."""
    partition: str = ""
    """The scheduler's partition."""
    account: str = ""
    """The scheduler's account."""
    time: Annotated[int, BeforeValidator(_minutes), Field(ge=1)] | None = None
    """The job's time limit: minutes, `2h` or `HH:MM:SS`; by default, estimated."""
    launcher: Annotated[str | list[str], BeforeValidator(_launcher)] = "auto"
    """`mpiexec`, `srun`, `torchrun`, or a [template](clusters.md#launchers)."""
    mpi: Listed[str] | None = None
    """Which of the named MPIs to use; by default, all. `embedded` is rankproof's own MPICH."""
    environments: Listed[str] | None = None
    """Which of the named environments to use; by default, all."""

    _fills_nodes: bool = False

    @property
    def fills_nodes(self) -> bool:
        """Whether it has `ranks: all`. Its rank counts mean nothing until its nodes have been looked at."""
        return self._fills_nodes

    @model_validator(mode="wrap")
    @classmethod
    def _all_ranks(cls, given: Any, validate: Any) -> Self:
        values = cls.under_own_keys(given) if isinstance(given, dict) else {}
        counts = {key: as_list(values[key]) for key in ("ranks", "ranks_per_node") if key in values}
        if not any(str(count).lower() == "all" for each in counts.values() for count in each):
            return cast(Self, validate(given))
        if sum(map(len, counts.values())) > 1:
            raise ValueError("`all` ranks cannot be listed with other rank counts; give it a suite of its own")
        others = {key: value for key, value in values.items() if key not in counts}
        job: Self = validate(others | {"ranks_per_node": 1, "inject": None})
        job._fills_nodes, job.inject = True, Inject.model_validate(values["inject"]) if "inject" in values else None
        return job

    @model_serializer(mode="wrap")
    def _with_all_ranks(self, serialize: Any) -> Any:
        values = serialize(self)
        return (
            {key: values[key] for key in values if key != "ranks"} | {"ranks_per_node": "all"}
            if self._fills_nodes
            else values
        )

    @property
    def minutes(self) -> int | None:
        """The time limit to ask a scheduler for, if the config sets one."""
        return self.time

    def shapes(self) -> list[tuple[int, int]]:
        """Each (ranks, nodes) to run on."""
        if self.ranks_per_node:
            return [(nodes * local, nodes) for nodes in self.nodes for local in self.ranks_per_node]
        return [(ranks, nodes) for nodes in self.nodes for ranks in self.ranks]

    @model_validator(mode="after")
    def _consistent(self) -> Self:
        if self.ranks_per_node:
            counts = sorted({ranks for ranks, _ in self.shapes()})
            if "ranks" in self.model_fields_set and sorted(self.ranks) != counts:
                raise ValueError(f"ranks is {self.ranks}, but nodes times ranks_per_node is {counts}; leave one out")
            if counts[-1] > MAX_RANKS:
                raise ValueError(f"nodes times ranks_per_node is {counts[-1]:,} ranks, and the limit is {MAX_RANKS:,}")
            self.ranks = counts
        for ranks, nodes in self.shapes():
            if ranks % nodes:
                raise ValueError(f"{ranks} ranks do not spread evenly over {nodes} nodes; try ranks_per_node")
        if self.inject:
            if self.inject.fault not in self.faults:
                raise unknown("fault", self.inject.fault, self.faults)
            if (highest := max(self.inject.rank, self.inject.peer or 0)) >= max(self.ranks):
                raise ValueError(f"inject names rank {highest}, but the ranks are 0 to {max(self.ranks) - 1}")
        return self
