"""What a hunt adds to a results folder."""

from typing import TypedDict

from rankproof.analysis.results import Manifest, study_notes
from rankproof.analysis.tables import CASES, FLAG, OTHER_AXES, TEXT, WHOLE

# A row per fault that a hunt found, as the simplest case that shows it.
FINDINGS = {
    "finding_id": TEXT,  # a hash of the stack and of what the fault needs
    **{name: CASES[name] for name in ("case_id", "suite", "backend", "algorithm", "collective", "dtype", "op")},
    **{name: CASES[name] for name in ("ranks", "bytes", "status", "cause", "reason", "other_causes", "known")},
    "library": TEXT,
    "needs": TEXT,  # the features without which the case passes
    "extent": TEXT,  # JSON: the values, sizes and causes that it has shown with, and the axes that limit it
    "confirmed": FLAG,  # its reproducer was built and run, and failed
    "why_unconfirmed": TEXT,
    "reproducer": TEXT,
    "output": TEXT,  # the end of what the reproducer printed
    "sightings": WHOLE,  # drawn cases that led to it
    "log": TEXT,
    **{name: CASES[name] for name in OTHER_AXES},
}


class HuntNote(TypedDict):
    """What a hunt tried on one stack."""

    suite: str
    backend: str
    soc: str
    mpi: str
    environment: str
    library: str
    seconds: float  # spent on drawn cases
    cases: int  # that passed
    skipped: int  # like a fault already found, or refused by the library as unsupported
    covered: dict[str, dict[str, int]]  # the cases that passed, by axis and value
    problems: list[str]  # forced algorithms that it could not start with


def hunt_notes(manifest: Manifest) -> list[HuntNote]:
    return study_notes(manifest, "hunts")
