from dataclasses import dataclass
from typing import ClassVar

from rankproof.model.launch import Launch
from rankproof.model.study import Study


@dataclass(frozen=True)
class Starts(Study):
    kind: ClassVar = "starts"
    launch: Launch
    times: int

    @property
    def folder(self):
        return self.launch.folder
