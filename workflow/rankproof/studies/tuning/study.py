"""The study that checks one stack's settings."""

from dataclasses import dataclass
from typing import ClassVar

from rankproof.model.calls.algorithms import Algorithm
from rankproof.model.launch import Launch
from rankproof.model.study import Study, stack_name

_TUNING_MINUTES = 60


@dataclass(frozen=True)
class Tuning(Study):
    """The settings that the times of one stack's algorithms suggest, checked on all that they can reach."""

    kind: ClassVar = "tuning"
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

    @property
    def subject(self) -> list[str]:
        return ["checking the settings", stack_name(self.launch)]
