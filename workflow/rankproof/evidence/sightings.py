"""How a case of an attempt went wrong."""

from pathlib import Path
from typing import NamedTuple

from rankproof.evidence.journal import Attempt
from rankproof.model.status import Status
from rankproof.model.stored.records import log_file
from rankproof.model.work import Drawing


class Sighting(NamedTuple):
    """How a case went wrong."""

    status: Status
    cause: str
    reason: str
    log: Path | None
    causes: frozenset[str]  # all that its ranks showed


def sighting_of(attempt: Attempt) -> Sighting | None:
    """Of the case that a batch or a try ended in. None if every case passed, or if the ranks never reached one."""
    return None if attempt.position is None else sighting_in(attempt, Drawing.task_ids[0])


def sighting_in(attempt: Attempt, task: str) -> Sighting | None:
    breakdown = attempt.breakdown if task in attempt.affected else None
    causes = {breakdown.cause, *breakdown.other_causes} if breakdown else set()
    leaves = sorted(attempt.leaves.get(task, {}).items())
    if wrong := [(rank, leave) for rank, leave in leaves if leave.get("status") == Status.FAIL]:
        causes |= {cause for _, leave in wrong for cause in (leave["cause"], *leave.get("other_causes", ()))}
        rank, leave = wrong[0]
        reason = f"rank {rank} on {attempt.histories[rank].host}: {leave['reason']}{attempt.equipment_of([rank])}"
        return Sighting(Status.FAIL, leave["cause"], reason, log_file(attempt.folder, rank), frozenset(causes))
    if not breakdown:
        return None
    reason = breakdown.reason + attempt.equipment_of(breakdown.blamed)
    return Sighting(breakdown.status, breakdown.cause, reason, breakdown.log, frozenset(causes))
