"""What the manifest says of each tuning study."""

from typing import TypedDict


class FailedCheck(TypedDict):
    case: str  # in words; empty if the ranks reached none
    reason: str
    log: str  # relative to the results folder


class WithheldAlgorithm(FailedCheck):
    collective: str
    algorithm: str


class TuningNote(TypedDict):
    mpi: str
    environment: str
    config: str  # within the results folder; empty if no settings were written
    unfinished: str  # why the check is not whole
    passed: int  # cases, under the settings as they were written
    excused: int  # cases that the library gets wrong without the settings too
    withheld: list[WithheldAlgorithm]
    own_faults: list[FailedCheck]
