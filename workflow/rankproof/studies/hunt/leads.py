"""A hunt's journal, read back. A lead is one failure, with the launches that followed it up."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from typing import Any, NamedTuple

from rankproof.evidence.journal import Attempt
from rankproof.evidence.sightings import Sighting, sighting_in, sighting_of
from rankproof.model.calls.dtypes import DTYPES, OPS
from rankproof.model.case import Case
from rankproof.model.status import Status
from rankproof.model.work import Drawing, Probing, Reproducing, Trying
from rankproof.studies.hunt.features import fault_of, features, is_large, likenesses

_MOST_STRAYS = 3  # of one lead, with one cause


class Failure(NamedTuple):
    case: Case
    sighting: Sighting

    def is_like(self, other: "Failure") -> bool:
        """Whether one fault could give both. What wrong data looks like depends on the type, and on chance if small."""
        if self.sighting.status != other.sighting.status:
            return False
        are_comparable = self.case.dtype == other.case.dtype and all(map(_has_telling_data, (self.case, other.case)))
        cause_tells = self.sighting.status == Status.CRASH or (self.sighting.status == Status.FAIL and are_comparable)
        return not cause_tells or self.sighting.cause == other.sighting.cause


def _has_telling_data(case: Case) -> bool:
    """With gaps, or with only a few values, one fault can look like several."""
    has_many_values = case.dtype in DTYPES and case.op in ("", *OPS) and case.data != "special"
    return has_many_values and not case.is_spread and is_large(case)


def _outcomes(attempt: Attempt, work: Probing) -> Iterator[tuple[Case, Sighting | None]]:
    """Of the cases that it reached."""
    reached = set(attempt.settled if attempt.got_going else ())
    return ((case, sighting_in(attempt, case.case_id)) for case in work.cases if case.case_id in reached)


@dataclass
class Lead:
    number: int
    batch: Attempt  # that drew the case, or the case in whose follow-up it strayed in
    first: Sighting
    drawn: Case | None = None  # of a batch's lead, known from the first try on
    strayed_in: Attempt | None = None  # where it failed in another way than the lead that was being followed
    tries: int = 0
    failures: list[Failure] = field(default_factory=list)  # ever simpler
    passed: set[Case] = field(default_factory=set)
    strays: list[Failure] = field(default_factory=list)  # cases that failed in another way
    suspect: Case | None = None  # it crashed after other cases, one of which may have spoilt the heap
    keeps_symptom: bool = False  # in stored journals of format 2, any failure was a step of shrinking
    probes: int = 0
    probed: set[Case] = field(default_factory=set)
    alike: dict[Case, Sighting] = field(default_factory=dict)  # the probed cases that failed in the same way
    reproduction: Attempt | None = None

    @property
    def shrunk(self) -> Case | None:
        """The simplest case that fails by itself."""
        return self.failures[-1].case if self.failures else None

    @property
    def fault(self) -> tuple[Any, ...]:
        """Leads with the same answer show one fault. What was not shrunk has only its symptom to tell it apart."""
        if not self.failures:
            return self.first.status, self.first.cause
        case, sighting = self.failures[-1]
        if not self.keeps_symptom:
            return fault_of(case)
        return (
            *fault_of(case),
            is_large(case),
            sighting.status,
            sighting.cause if sighting.status == Status.CRASH else "",
        )

    def add_try(self, attempt: Attempt, work: Trying) -> None:
        tried = work.tried
        self.tries, self.drawn, self.suspect = self.tries + 1, self.drawn or tried[0], None
        self.keeps_symptom = bool(work.lead)
        sighting, place = sighting_of(attempt), attempt.position or 0
        self.passed.update(tried[:place] if sighting else tried)
        if not sighting:
            return
        failure = Failure(tried[place], sighting)
        if sighting.status == Status.CRASH and place:
            self.suspect = failure.case
        elif self.keeps_symptom and self.failures and not failure.is_like(self.failures[-1]):
            self.strays.append(failure)
        else:
            self.failures.append(failure)

    def add_sifting(self, attempt: Attempt, work: Probing) -> None:
        """Simpler cases of a crash or a hang, among which some give wrong data."""
        self.tries += 1
        for case, sighting in _outcomes(attempt, work):
            if not sighting:
                self.passed.add(case)
            elif Failure(case, sighting).is_like(self.failures[-1]):
                self.suspect = case
            else:
                self.strays.append(Failure(case, sighting))

    def add_probe(self, attempt: Attempt, work: Probing) -> None:
        self.probes += 1
        for case, sighting in _outcomes(attempt, work):
            self.probed.add(case)
            statuses = {leave.get("status") for leave in attempt.leaves.get(case.case_id, {}).values()}
            if not sighting:
                self.passed.update([] if Status.SKIP in statuses else [case])
                continue
            failure = Failure(case, sighting)
            is_alike = failure.is_like(self.failures[-1])
            if is_alike:
                self.alike[case] = sighting
            then_broke_down = sighting.status == Status.FAIL and case.case_id in attempt.affected
            if then_broke_down or not is_alike:
                self.strays.append(failure)

    def is_echo(self, leads: Sequence["Lead"]) -> bool:
        """Whether it is a stray that only shows the fault of one of these again."""
        if not self.strayed_in or not self.drawn:
            return False
        if self.tries:  # a probe goes on after wrong data, which may have done the damage
            return not self.failures and isinstance(self.strayed_in.launch.work, Probing)
        failure = Failure(self.drawn, self.first)
        return any(
            likeness.covers(self.drawn, features(self.drawn))
            for lead in leads
            if lead.failures and failure.is_like(lead.failures[-1]) and self.first.causes <= lead.causes_seen()
            for likeness in likenesses([(lead.failures[0].case, lead.failures[-1].case)])
        )

    def causes_seen(self) -> set[str]:
        return {cause for _, sighting in self.failures for cause in sighting.causes} | {self.first.cause}


def read_leads(journal: Sequence[Attempt]) -> list[Lead]:
    """They are followed up in this order."""
    leads: list[Lead] = []
    followed = -1
    for attempt in (attempt for attempt in journal if not attempt.was_cut_off):
        work = attempt.launch.work
        if isinstance(work, Drawing):
            if sighting := sighting_of(attempt):
                leads.append(Lead(len(leads) + 1, attempt, sighting))
            continue
        if isinstance(work, Trying):
            followed = (work.lead or len(leads)) - 1
        lead, known_strays = leads[followed], len(leads[followed].strays)
        match work:
            case Trying():
                lead.add_try(attempt, work)
            case Probing(shrinks=True):
                lead.add_sifting(attempt, work)
            case Probing():
                lead.add_probe(attempt, work)
            case Reproducing():
                lead.reproduction = attempt
        for case, sighting in _new_strays(lead, known_strays):
            leads.append(Lead(len(leads) + 1, lead.batch, sighting, case, attempt))
    return leads


def _new_strays(lead: Lead, start: int) -> Iterator[Failure]:
    for place, stray in enumerate(lead.strays[start:], start):
        if sum(earlier.sighting.causes == stray.sighting.causes for earlier in lead.strays[:place]) < _MOST_STRAYS:
            yield stray
