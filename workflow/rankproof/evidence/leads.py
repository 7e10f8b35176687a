"""A hunt's journal, read back. A lead is one failure of a drawn case, with the launches that followed it up."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import NamedTuple

from rankproof.evidence.journal import Attempt
from rankproof.model.case import Case
from rankproof.model.records import log_file
from rankproof.model.status import Status
from rankproof.model.work import Drawing, Reproducing, Trying


class Sighting(NamedTuple):
    """How the case that an attempt ended in went wrong."""

    status: Status
    cause: str
    reason: str
    log: Path | None


def sighting_of(attempt: Attempt) -> Sighting | None:
    """None if every case passed, or if the ranks never reached one."""
    if attempt.position is None:
        return None
    for rank, leave in sorted(attempt.leaves.get(Drawing.task_ids[0], {}).items()):
        if leave["status"] == Status.FAIL:
            reason = f"rank {rank} on {attempt.histories[rank].host}: {leave['reason']}{attempt.equipment_of([rank])}"
            return Sighting(Status.FAIL, leave["cause"], reason, log_file(attempt.folder, rank))
    if not (breakdown := attempt.breakdown):
        return None
    reason = breakdown.reason + attempt.equipment_of(breakdown.blamed)
    return Sighting(breakdown.status, breakdown.cause, reason, breakdown.log)


@dataclass
class Lead:
    number: int
    batch: Attempt  # that drew the case
    tries: int = 0
    drawn: Case | None = None  # known from the first try on
    failures: list[tuple[Case, Sighting]] = field(default_factory=list)  # ever simpler
    passed: set[Case] = field(default_factory=set)
    suspect: Case | None = None  # it crashed after other cases, one of which may have spoilt the heap
    reproduction: Attempt | None = None

    @property
    def shrunk(self) -> Case | None:
        """The simplest case that fails by itself."""
        return self.failures[-1][0] if self.failures else None

    def add(self, attempt: Attempt, tried: Sequence[Case]) -> None:
        self.tries, self.drawn, self.suspect = self.tries + 1, self.drawn or tried[0], None
        sighting, place = sighting_of(attempt), attempt.position or 0
        self.passed.update(tried[:place] if sighting else tried)
        if sighting and sighting.status == Status.CRASH and place:
            self.suspect = tried[place]
        elif sighting:
            self.failures.append((tried[place], sighting))


def read_leads(journal: Sequence[Attempt]) -> list[Lead]:
    leads: list[Lead] = []
    for attempt in (attempt for attempt in journal if not attempt.was_cut_off):
        match attempt.launch.work:
            case Drawing() if sighting_of(attempt):
                leads.append(Lead(len(leads) + 1, attempt))
            case Trying(tried):
                leads[-1].add(attempt, tried)
            case Reproducing():
                leads[-1].reproduction = attempt
    return leads
