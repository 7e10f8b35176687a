"""One start of a launch's ranks: what it finished, and what stopped it."""

import json
from collections.abc import Callable
from dataclasses import dataclass, replace
from pathlib import Path

from rankproof.evidence.breakdowns import Breakdown, after_wrong_data, explain_breakdown, wrong_world
from rankproof.evidence.rank_history import RankHistory, read_history
from rankproof.model.launch import Launch
from rankproof.model.records import BEGIN_FILE, END_FILE, Ending, Record
from rankproof.model.status import Status

Sink = Callable[[RankHistory, list[Record]], None]


@dataclass(frozen=True)
class Attempt:
    """Tasks are counted from the launch's first."""

    folder: Path
    ending: Ending
    histories: list[RankHistory]
    finished: range  # the tasks that every rank left
    breakdown: Breakdown | None
    affected: range  # the tasks that the breakdown is the outcome of

    @property
    def was_cut_off(self) -> bool:
        """From outside, so that what it was doing is tried again."""
        return self.ending in (Ending.INTERRUPTED, Ending.KILLED)

    @property
    def got_going(self) -> bool:
        return any(history.entered for history in self.histories)

    @property
    def next_task(self) -> int:
        has_failed = self.breakdown and self.breakdown.status == Status.FAIL  # trying again must not wash that out
        return self.affected.start if self.was_cut_off and not has_failed else self.affected.stop


def read_end(folder: Path) -> Record:
    """An attempt with no end was killed together with its supervisor."""
    try:
        end: Record = json.loads((folder / END_FILE).read_bytes())
        return end | {"ending": Ending(end["ending"])}
    except (OSError, ValueError):
        return {"ending": Ending.KILLED}


def read_attempt(launch: Launch, folder: Path, sink: Sink | None = None) -> Attempt:
    """`sink` is handed each rank's `leave` records, which are too many to keep."""
    first, count = json.loads((folder / BEGIN_FILE).read_bytes())["first_task"], len(launch.task_ids)
    ending = read_end(folder)["ending"]
    histories = []
    for rank in range(launch.ranks):
        history, leaves = read_history(folder, rank, launch.task_ids[first:])
        histories.append(history)
        if sink:
            sink(history, leaves)
    if breakdown := wrong_world(launch, folder, histories):
        return Attempt(folder, ending, histories, range(first, first), breakdown, range(first, count))
    reached = first + min(history.left for history in histories)
    if reached == count and all(map(_ended_well, histories)):
        return Attempt(folder, ending, histories, range(first, count), None, range(count, count))
    breakdown = explain_breakdown(launch, folder, ending, histories)
    if reached == count:
        reached -= 1
        breakdown = replace(breakdown, reason=f"after the last case, {breakdown.reason}")
    else:
        breakdown = after_wrong_data(breakdown, launch.task_ids[reached], folder, histories)
    if not any(history.worlds for history in histories) and (clash := launch.stack.clash):
        breakdown = replace(breakdown, reason=f"{breakdown.reason}; {clash}")
    return Attempt(folder, ending, histories, range(first, reached), breakdown, range(reached, reached + 1))


def _ended_well(history: RankHistory) -> bool:
    return bool(history.worlds) and "finish" in history.last and not history.damaged
