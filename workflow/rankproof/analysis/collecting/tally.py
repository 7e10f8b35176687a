"""What the ranks said of one case, added up as their records stream past."""

from collections import defaultdict

from rankproof.analysis.rows import Row
from rankproof.model.case import Case
from rankproof.model.conditions import CONDITIONS
from rankproof.model.phrases import rank_phrase
from rankproof.model.records import Record
from rankproof.model.status import Status, worst

_DISAGREE = "ranks disagree"
_DIGESTS = {"digest": "", "inexact_digest": f"{CONDITIONS['inexact']}: "}  # with how a reason begins


class Tally:
    def __init__(self) -> None:
        self._ranks: dict[str, list[int]] = defaultdict(list)  # by status
        self._first: dict[str, Record] = {}  # by status
        self._digests: dict[tuple[str, str], list[int]] = defaultdict(list)  # by field and value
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
            self._causes.update((leave.get("cause", ""), *leave.get("other_causes", ())))
            self._wrong += leave.get("wrong", 0)
            self._failures = max(self._failures, leave.get("failures", 0))
            self._failed.update(leave.get("failed", ()))
        elif not self._note and "reason" in leave:
            self._note = f"rank {leave['rank']}: {leave['reason']}"
        for name in _DIGESTS:
            if name in leave:
                self._digests[name, leave[name]].append(leave["rank"])
        if (error := leave.get("worst_error")) is not None:
            self._worst_error = max(error, self._worst_error or 0.0)

    def causes(self, case: Case) -> set[str]:
        """All that the ranks have shown. Ranks with wrong elements disagree as a matter of course."""
        disagree = not self._wrong and self._disagreement(case)
        return (self._causes | {_DISAGREE} if disagree else self._causes) - {""}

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
            return row | {"status": status, "cause": first.get("cause"), "reason": reason, "blamed": ranks}
        if disagreement := self._disagreement(case):
            return row | disagreement
        return row | {"status": status, "reason": self._note, "time_us": first.get("slowest_us")}

    def _disagreement(self, case: Case) -> Row | None:
        if case.collective != "all_reduce":
            return None
        for name, condition in _DIGESTS.items():
            parties = [ranks for (field, _), ranks in self._digests.items() if field == name]
            if len(parties) > 1:
                majority = max(parties, key=len)
                odd = sorted(set(case.members).difference(majority))
                reason = f"each result is within rounding, but the bits on {rank_phrase(odd)} are not the other ranks'"
                return _failure_between_ranks(_DISAGREE, condition + reason, odd)
        return None


def _failure_between_ranks(cause: str, reason: str, blamed: list[int]) -> Row:
    return {"status": Status.FAIL, "cause": cause, "reason": reason, "blamed": blamed, "between_ranks": True}
