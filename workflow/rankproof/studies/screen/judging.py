"""What the screens of a run add up to."""

from collections import Counter
from typing import NamedTuple

from rankproof.analysis.judging.judged import Judged
from rankproof.analysis.judging.questions import Question
from rankproof.analysis.results import Results
from rankproof.model.common.phrases import counted, listing
from rankproof.model.status import UNHEALTHY, Health
from rankproof.studies.screen.tables import Incident, screen_notes


class Screened(NamedTuple):
    counts: Counter[str]  # of nodes, by verdict
    bad_hosts: list[str]
    links: list[Incident]
    unexplained: list[Incident]
    timed: bool

    @property
    def reasons(self) -> list[str]:
        """Why it is a FAIL."""
        reasons = []
        if self.bad_hosts:
            reasons.append(f"{counted(len(self.bad_hosts), 'bad node')}: {listing(self.bad_hosts)}")
        if self.links:
            reasons.append(counted(len(self.links), "bad link"))
        if self.unexplained:
            reasons.append(f"{counted(len(self.unexplained), 'failed launch')} that no node can be blamed for")
        return reasons

    @property
    def tally(self) -> str:
        counts = ", ".join(f"{self.counts[health]:,} {health}" for health in Health if self.counts[health])
        return f"{counted(self.counts.total(), 'node')}: {counts}"


def screened(results: Results) -> Screened:
    nodes, notes = results.study_tables["nodes"], screen_notes(results.manifest)
    incidents = [incident for note in notes for incident in note["incidents"]]
    return Screened(
        Counter(nodes["verdict"]),
        nodes["host"][nodes["verdict"].isin(UNHEALTHY)].tolist(),
        [incident for incident in incidents if incident["kind"] == "link"],
        [incident for incident in incidents if incident["kind"] == "unexplained"],
        all(note["timed"] for note in notes),
    )


def judge(results: Results) -> Judged | None:
    if not (notes := screen_notes(results.manifest)):
        return None
    nodes = screened(results)
    unsure = counted(nodes.counts[Health.UNSURE], "node")
    doubt = Question(f"the screen is unsure of {unsure}", "screen more nodes, or raise `rounds`")
    has_checked = bool(results.study_tables["nodes"]["launches"].sum())
    return Judged(nodes.tally, has_checked, notes, nodes.reasons, [doubt] if nodes.counts[Health.UNSURE] else [])
