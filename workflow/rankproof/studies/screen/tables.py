"""What a screen adds to a results folder."""

from typing import Literal, TypedDict

from rankproof.analysis.results import Manifest, study_notes
from rankproof.analysis.tables import TEXT, WHOLE

# A row per node of a screen.
NODES = {
    "host": TEXT,
    "verdict": TEXT,  # a Health
    "evidence": TEXT,
    "switch": TEXT,
    "launches": WHOLE,
    "failed": WHOLE,  # of those, whoever was to blame
    "log": TEXT,
    "rerun": TEXT,  # a shell command
}


class Incident(TypedDict):
    """Launches of a screen that went wrong on two nodes, neither of which is accused."""

    hosts: list[str]
    kind: Literal["link", "unexplained"]  # a bad link, or a failure whose cause was not found
    verdict: str  # a Health
    evidence: str
    log: str
    rerun: str


class ScreenNote(TypedDict):
    suite: str
    backend: str
    mpi: str
    environment: str
    rounds: int
    launches: int
    timed: bool  # whether there were enough times to find a slow node
    incidents: list[Incident]
    notes: list[str]  # about the switches


def screen_notes(manifest: Manifest) -> list[ScreenNote]:
    return study_notes(manifest, "screens")
