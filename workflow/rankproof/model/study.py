"""A study: one job on one set of nodes, which decides its launches as it goes."""

from dataclasses import dataclass

from rankproof.model.launch import Launch


@dataclass(frozen=True)
class FixedList:
    """A planned launch, and what remains of it after a hang or a crash."""

    launch: Launch

    @property
    def folder(self) -> str:
        return self.launch.folder


Study = FixedList
