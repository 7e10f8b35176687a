"""What the ranks said of one case, added up as their records stream past."""

from collections import defaultdict

from rankproof.analysis.rows import Row
from rankproof.model.case import Case
from rankproof.model.phrases import rank_phrase
from rankproof.model.records import Record
from rankproof.model.status import Status, worst


class Tally:
    def __init__(self) -> None:
        self._ranks: dict[str, list[int]] = defaultdict(list)  # by status
        self._first: dict[str, Record] = {}  # by status
        self._digests: dict[str, list[int]] = defaultdict(list)
        self._failed: set[int] = set()  # iterations
        self._causes: set[str] = set()
        self._wrong = self._failures = 0
        self._worst_error: float | None = None
        self._note = ""

    def add(self, leave: Record) -> None:
        status = leave["status"]
        self._ranks[status].append(leave["rank"])
        if status not in self._first:
            self._first[status] = leave
        if status != Status.PASS:
            self._causes.add(leave.get("cause", ""))
            self._wrong += leave.get("wrong", 0)
            self._failures = max(self._failures, leave.get("failures", 0))
            self._failed.update(leave.get("failed", ()))
        elif not self._note and "reason" in leave:
            self._note = f"rank {leave['rank']}: {leave['reason']}"
        if "digest" in leave:
            self._digests[leave["digest"]].append(leave["rank"])
        if (error := leave.get("worst_error")) is not None:
            self._worst_error = max(error, self._worst_error or 0.0)

    def row(self, case: Case) -> Row:
        """A PASS needs one from every rank of the group."""
        if unheard := set(case.members).difference(*self._ranks.values()):
            return _failure_between_ranks(
                "ranks did not report", f"{rank_phrase(unheard)} gave no result", sorted(unheard)
            )
        status = worst(self._ranks)
        first, ranks = self._first[status], self._ranks[status]
        if status == Status.SKIP:
            return {"status": status, "reason": first["reason"]}
        row = {name: first.get(name) for name in ("timer", "timer_revision", "checked_share", "emulated", "iterations")}
        row |= {"wrong": self._wrong, "worst_error": self._worst_error}
        row["failures"] = failures = max(self._failures, len(self._failed))
        if status != Status.PASS:
            reason = f"rank {ranks[0]} on {first['host']}: {first.get('reason', '')}"
            reason += f"; also {rank_phrase(ranks[1:])}" if ranks[1:] else ""
            reason += f"; in {failures:,} of {row['iterations']:,} iterations" if failures else ""
            row["other_causes"] = "\n".join(sorted(self._causes - {first.get("cause"), ""}))
            return row | {"status": status, "cause": first.get("cause"), "reason": reason, "blamed": ranks}
        if case.collective == "all_reduce" and len(self._digests) > 1:
            majority = max(self._digests.values(), key=len)
            odd = sorted(set(case.members).difference(majority))
            reason = f"each result is within rounding, but the bits on {rank_phrase(odd)} are not the other ranks'"
            return row | _failure_between_ranks("ranks disagree", reason, odd)
        return row | {"status": status, "reason": self._note, "time_us": first.get("slowest_us")}


def _failure_between_ranks(cause: str, reason: str, blamed: list[int]) -> Row:
    return {"status": Status.FAIL, "cause": cause, "reason": reason, "blamed": blamed, "between_ranks": True}
