"""What a screen has to go by: the nodes, and how each launch on two of them went."""

from dataclasses import dataclass, field
from pathlib import Path
from typing import NamedTuple

from rankproof.model.status import Health


@dataclass(frozen=True)
class Cluster:
    hosts: list[str]
    switches: dict[str, str] = field(default_factory=dict)  # each host's leaf switch, where the scheduler knows it


class Meeting(NamedTuple):
    hosts: tuple[str, str]
    round: int
    health: Health  # GOOD, WRONG or HANGS; UNSURE if nothing was checked
    times_us: tuple[float, ...] = ()  # one per case, NaN where there is none; empty unless it was timed
    reason: str = ""
    log: Path | None = None

    def partner_of(self, host: str) -> str:
        return self.hosts[self.hosts[0] == host]
