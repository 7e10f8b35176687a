"""The outcome of a case."""

from collections.abc import Iterable
from enum import StrEnum


class Status(StrEnum):
    """Listed from worst to best: where several outcomes meet, the first wins."""

    FAIL = "FAIL"
    CRASH = "CRASH"
    HANG = "HANG"
    NOT_RUN = "NOT_RUN"
    SKIP = "SKIP"
    UNCHECKED = "UNCHECKED"
    PASS = "PASS"


FAILING = (Status.FAIL, Status.CRASH, Status.HANG, Status.NOT_RUN)
SEVERITY: dict[str, int] = {status: place for place, status in enumerate(Status)}


def worst(statuses: Iterable[str]) -> Status:
    return Status(min(statuses, key=SEVERITY.__getitem__))
