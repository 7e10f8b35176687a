"""The kinds of study. A study is one job on one set of nodes, which decides its launches as it goes."""

from dataclasses import dataclass
from typing import Literal, NamedTuple

from rankproof.model.algorithms import Algorithm
from rankproof.model.launch import Launch

SKIPPED_FILE = "skipped.txt"  # in an attempt at given cases: the number of each that the ranks could not run
MOST_TRIES = 25  # launches that shrink one failure of a hunt
_FOLLOW_UP_FACTOR, _FOLLOW_UP_S = 3, 600.0
_TUNING_MINUTES = 60


@dataclass(frozen=True)
class FixedList:
    """A planned launch, and what remains of it after a hang or a crash."""

    launch: Launch

    @property
    def folder(self) -> str:
        return self.launch.folder

    @property
    def after(self) -> tuple[str, ...]:
        """The folders of the studies that must be over before this one begins."""
        return ()


class Sides(NamedTuple):
    """What a run's `versus` compares, as the values of an axis."""

    axis: Literal["mpi", "environment"]
    old: str
    new: str


@dataclass(frozen=True)
class Versus:
    """Two planned launches that differ only in their stack, timed against each other once each has been checked."""

    old: Launch
    new: Launch
    folder: str
    seconds: float  # its share of the run's time for measuring
    threshold: float
    resident: bool
    cases_in_run: int  # compared by all such studies, which share the risk of a false alarm

    @property
    def launch(self) -> Launch:
        """Both have the same shape."""
        return self.new

    @property
    def after(self) -> tuple[str, ...]:
        return self.old.folder, self.new.folder


@dataclass(frozen=True)
class Hunt:
    """Drawn cases on one stack, and the follow-up of each failure."""

    launches: tuple[Launch, ...]  # one for each rank count, in ascending order
    folder: str
    seconds: float  # its share of the run's time for drawing
    algorithms: tuple[Algorithm, ...] = ()  # those of the MPI library that it forces
    draws_default: bool = True  # also cases that force none

    @property
    def launch(self) -> Launch:
        return self.launches[-1]

    @property
    def after(self) -> tuple[str, ...]:
        return ()

    @property
    def most_seconds(self) -> float:
        """With starting, shrinking and confirming. No new batch begins after this."""
        return _FOLLOW_UP_FACTOR * self.seconds + _FOLLOW_UP_S


@dataclass(frozen=True)
class Screen:
    """One launch, run again and again on pairs of nodes, all pairs at once."""

    launch: Launch
    rounds: int
    nodes: int | None = None  # the first so many of the allocation; None for all
    hosts: tuple[str, ...] = ()  # or these

    @property
    def folder(self) -> str:
        return self.launch.folder

    @property
    def after(self) -> tuple[str, ...]:
        return ()


@dataclass(frozen=True)
class Tuning:
    """The settings that the times of one stack's algorithms suggest, checked on all that they can reach."""

    launch: Launch  # the widest, with no work, and with none but the user's variables
    timed: tuple[Launch, ...]
    algorithms: tuple[Algorithm, ...]  # all that the library has
    threshold: float

    @property
    def folder(self) -> str:
        return self.launch.folder

    @property
    def after(self) -> tuple[str, ...]:
        return tuple(launch.folder for launch in self.timed)

    @property
    def minutes(self) -> int:
        return self.launch.placement.minutes or _TUNING_MINUTES

    @property
    def most_seconds(self) -> float:
        """No launch begins after this. The rest of its minutes are for the last one."""
        return self.minutes * 60 * 2 / 3


Study = FixedList | Versus | Hunt | Screen | Tuning
