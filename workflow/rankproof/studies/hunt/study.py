"""The study that hunts on one stack."""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from typing import ClassVar, Self

import humanize

from rankproof.model.calls.algorithms import Algorithm
from rankproof.model.common.phrases import axis_phrase
from rankproof.model.durations import hang_seconds
from rankproof.model.launch import Launch
from rankproof.model.study import Study, stack_name

MOST_TRIES = 25  # launches that shrink one failure
_FOLLOW_UP_FACTOR, _FOLLOW_UP_S = 3, 600.0


@dataclass(frozen=True)
class Hunt(Study):
    """Drawn cases on one stack, and the follow-up of each failure."""

    kind: ClassVar = "hunt"
    launches: tuple[Launch, ...]  # one for each rank count, in ascending order
    folder: str
    seconds: float  # its share of the run's time for drawing
    algorithms: tuple[Algorithm, ...] = ()  # those of the MPI library that it forces
    draws_default: bool = True  # also cases that force none

    @property
    def launch(self) -> Launch:
        return self.launches[-1]

    @property
    def most_seconds(self) -> float:
        """With starting, shrinking and confirming. No new batch begins after this."""
        return _FOLLOW_UP_FACTOR * self.seconds + _FOLLOW_UP_S

    @property
    def minutes(self) -> int:
        """Its last failure may be followed up just before the time is up."""
        follow_up_s = self.launch.patience.start_up_s + MOST_TRIES * hang_seconds(self.launch)
        return math.ceil((self.most_seconds + follow_up_s) / 60)

    @property
    def subject(self) -> list[str]:
        return [axis_phrase("ranks", [each.ranks for each in self.launches]), stack_name(self.launch)]

    @classmethod
    def announcement(cls, studies: Sequence[Self]) -> str:
        duration = humanize.precisedelta(sum(hunt.seconds for hunt in studies), format="%0.0f")
        return f"Hunting for {duration}, plus the time to shrink and confirm what fails"
