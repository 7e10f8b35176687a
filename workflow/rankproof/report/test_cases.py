"""A test of junit.xml."""

from typing import NamedTuple

from rankproof.analysis.rows import Row
from rankproof.model.status import Ruling, Status

EXPECTED_FAILURE = "EXPECTED_FAILURE"
_TAGS: dict[str, str | None] = {
    Status.PASS: None,
    EXPECTED_FAILURE: "skipped",  # as pytest writes one
    Status.SKIP: "skipped",
    Status.UNCHECKED: "skipped",
    Status.CRASH: "error",
    Status.HANG: "error",
    Status.NOT_RUN: "error",
    Ruling.UNDECIDED: "error",
}


class TestCase(NamedTuple):
    suite: str
    subject: str
    name: str
    status: str
    message: str
    body: str = ""

    @property
    def tag(self) -> str | None:
        return _TAGS.get(self.status, "failure")


def where_to_look(row: Row) -> str:
    if _TAGS.get(row["status"], "failure") in (None, "skipped"):
        return ""
    return "\n".join([row["reason"], *(f"{key}: {row[key]}" for key in ("log", "rerun", "reproducer") if row.get(key))])
