"""The whole config file."""

from collections import Counter
from typing import Annotated, Any, Self

from pydantic import BeforeValidator, Field, StringConstraints, ValidationInfo, model_validator

from rankproof.model.study import Sides
from rankproof.plan.fields import Lines, Listed, Name, Numbers, RankCount, Seconds, Section, Size, UserPath, unknown
from rankproof.plan.hunt import HuntSettings
from rankproof.plan.job import BackendName, Job, split_command
from rankproof.plan.known_failures import KnownFailure
from rankproof.plan.screen import ScreenSettings
from rankproof.plan.suite import CollectiveName, Suite
from rankproof.plan.training import TrainingJob

EMBEDDED = "embedded"
SEARCHES = ("hunt", "screen")  # the keys that hold one job each
JOB_KEYS = ("suites", "training", *SEARCHES)

Variables = dict[Annotated[str, StringConstraints(pattern=r"^[A-Za-z_]\w*$")], str]
Positive = Annotated[float, Field(gt=0)]
OneOrMore = BeforeValidator(lambda value: [value] if isinstance(value, dict) else value)
MayBeEmpty = BeforeValidator(lambda value: value or {})


class MpiInstallation(Section):
    launcher: str = ""
    library: str = ""
    setup: Lines = []
    env: Variables = {}


class Floor(Section):
    """The least speed that the cases it names may have."""

    collectives: Listed[CollectiveName] | None = None
    backends: Listed[BackendName] | None = None
    ranks: Numbers[RankCount] | None = None
    min_size: Size = 0
    max_size: Size | None = None
    busbw_gb_s: Positive | None = None
    time_us: Positive | None = None

    @model_validator(mode="after")
    def _has_limit(self) -> Self:
        if self.busbw_gb_s is None and self.time_us is None:
            raise ValueError("a floor needs busbw_gb_s (the least) or time_us (the most)")
        return self


class VersusSettings(Section):
    """Two names from `mpi`, or two from `environments`."""

    old: Name
    new: Name
    time: Annotated[Seconds, Field(gt=0)] = 120.0
    resident: bool = True


class Config(Section):
    soc: Listed[str] = ["auto"]
    seed: Annotated[int, Field(ge=0, lt=2**63)] = 0
    strict: bool = False
    allow_unchecked: bool = False
    baseline: UserPath | None = None
    versus: VersusSettings | None = None
    threshold: Annotated[float, Field(gt=0, lt=1)] = 0.05
    allow_other_hardware: bool = False
    floors: Annotated[list[Floor], OneOrMore] = []
    known_failures: Annotated[list[KnownFailure], OneOrMore] = []
    setup: Lines = []
    container: Annotated[list[str], BeforeValidator(split_command)] = []
    directory: UserPath | None = None
    mpi: dict[Name, Annotated[MpiInstallation, MayBeEmpty]] = {}
    environments: dict[Name, Annotated[Variables, MayBeEmpty]] = {}
    suites: Annotated[list[Suite], OneOrMore] = []
    training: Annotated[list[TrainingJob], OneOrMore] = []
    hunt: HuntSettings | None = None
    screen: ScreenSettings | None = None

    @property
    def searches(self) -> list[Job]:
        return [search for key in SEARCHES if (search := getattr(self, key))]

    @property
    def jobs(self) -> list[Job]:
        return [*self.suites, *self.training, *self.searches]

    @property
    def sides(self) -> Sides | None:
        if not self.versus:
            return None
        names = self.versus.old, self.versus.new
        if set(names) <= set(self.environments):
            return Sides("environment", *names)
        return Sides("mpi", *("" if name == EMBEDDED else name for name in names))

    def resolved(self) -> dict[str, Any]:
        """Every setting spelled out, in a form that loads again as the same config."""
        return self.model_dump(mode="json", exclude_none=True, exclude_defaults=False)

    @classmethod
    def under_own_keys(cls, given: dict[Any, Any]) -> dict[str, Any]:
        """A search needs no settings."""
        bare = [key for key, value in given.items() if value is None and str(key).lower() in SEARCHES]
        return super().under_own_keys(given | {key: {} for key in bare})

    @model_validator(mode="after")
    def _commands_start_beside_the_file(self, info: ValidationInfo) -> Self:
        templates = any(isinstance(job.launcher, list) for job in self.jobs)
        if self.setup or self.container or self.mpi or templates or any(suite.command for suite in self.suites):
            self.directory = self.directory or (info.context or {}).get("folder")
        return self

    @model_validator(mode="after")
    def _names_agree(self) -> Self:
        for kind, jobs in (("suite", self.suites), ("training", self.training)):
            for number, job in enumerate(jobs, 1):
                job.name = job.name or f"{kind}-{number}"
            for name, uses in Counter(job.name for job in jobs).items():
                if uses > 1:
                    raise ValueError(f"the {kind} name {name!r} is used {uses} times; give each its own")
        for search in self.searches:
            if any(job.name == search.name for job in self.jobs if job is not search):
                raise ValueError(f"the name {search.name!r} is used twice; give each its own")
        for job in self.jobs:
            for what, asked, named in (
                ("MPI installation", job.mpi, [EMBEDDED, *self.mpi]),
                ("environment", job.environments, list(self.environments)),
            ):
                for name in asked or ():
                    if name not in named:
                        raise unknown(f"{what} in {job.name}:", name, named)
        return self

    @model_validator(mode="after")
    def _versus_has_two_sides(self) -> Self:
        if not self.versus:
            return self
        names, mpis = {self.versus.old, self.versus.new}, {EMBEDDED, *self.mpi}
        if strange := names - mpis - set(self.environments):
            raise unknown("MPI installation or environment in versus:", min(strange), [*mpis, *self.environments])
        if len(names) == 1:
            raise ValueError("versus needs two names; to time a stack against itself, name it twice")
        if (names <= mpis) == (names <= set(self.environments)):
            raise ValueError("versus takes two names from `mpi`, or two from `environments`; not one of each, nor both")
        if self.baseline:
            raise ValueError("a run makes one comparison: give versus or baseline, not both")
        return self
