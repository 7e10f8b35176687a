"""What the checked calls of one case add up to on one rank."""

from collections.abc import Callable

from rankproof.model.calls.conditions import CONDITIONS
from rankproof.model.case import Case
from rankproof.model.status import Status
from rankproof.model.stored.records import Record
from rankproof.native.executor import DamageKind

Alarm = Callable[[str, Record], None]  # told a case's id and its failure, at once for each new cause

_LISTED_FAILURES = 100
_DIGEST_FACTOR = 0x9E3779B97F4A7C15


class Outcome:
    def __init__(self, case: Case, alarm: Alarm) -> None:
        self._case, self._alarm = case, alarm
        self.calls = self.unchecked_calls = 0
        self.note = ""  # on what was done, or on what the library did where no result is the only right one
        self._failed: list[int] = []
        self._failures, self._last_failed = 0, -1
        self._first_of_kind: dict[object, Record] = {}
        self._leading: Record = {}
        self._digests: dict[str, int] = {}  # by the record's field
        self._worst_error: float | None = None

    def add_failure(self, call: int, kind: object, condition: str, describe: Callable[[], Record]) -> None:
        """Describing is slow, so only the first failure of each kind is described."""
        if kind not in self._first_of_kind:
            failure = self._first_of_kind[kind] = describe()
            # A far write lands in another buffer, where it misleads. A guard page shows where it came from.
            is_far = kind == DamageKind.GUARD_WRITE and failure["reason"] not in self._leading.get("reason", "")
            if is_far or not self._leading:
                self._leading = failure
            if condition:
                failure |= {"condition": condition, "reason": f"{CONDITIONS[condition]}: {failure['reason']}"}
            self._alarm(self._case.case_id, self._failure())
        if call != self._last_failed:
            self._failures, self._last_failed = self._failures + 1, call
            if len(self._failed) < _LISTED_FAILURES:
                self._failed.append(call)

    def add_rounding(self, digest: int, worst_error: float, condition: str) -> None:
        name = "inexact_digest" if condition == "inexact" else "digest"
        self._digests[name] = (self._digests.get(name, 0) * _DIGEST_FACTOR + digest) % 2**64
        if condition != "inexact":  # the error is reported for the case's own data
            self._worst_error = max(self._worst_error or 0.0, worst_error)

    def _failure(self) -> Record:
        causes = dict.fromkeys(failure["cause"] for failure in self._first_of_kind.values())
        return self._leading | {"other_causes": [cause for cause in causes if cause != self._leading["cause"]]}

    def record(self) -> Record:
        record: Record = {"status": Status.PASS, "wrong": 0, "iterations": self.calls}
        record["checked_share"] = round(self.calls / max(1, self.calls + self.unchecked_calls), 4)
        for name, digest in self._digests.items():
            record[name] = f"{digest:016x}"
        if self._worst_error is not None:
            record["worst_error"] = self._worst_error
        if self.note:
            record["reason"] = self.note
        if self._failures:
            record |= {"status": Status.FAIL, "failures": self._failures, "failed": self._failed, **self._failure()}
        return record
