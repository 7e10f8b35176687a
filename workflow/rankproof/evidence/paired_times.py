"""What the journal of a versus study shows. Its strategy and its report both read this, so they always agree."""

import math
import re
from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass, field
from statistics import fmean, median

from rankproof.evidence.journal import Attempt
from rankproof.evidence.median_interval import median_interval
from rankproof.model.status import Outcome, Status
from rankproof.model.study import Versus
from rankproof.model.work import Turns

_RISK = 0.05  # that a case's interval misses its true change
_FALSE_ALARMS = 0.01  # the chance of any in a whole run of two identical stacks
_OUT_OF_MEMORY = re.compile(r"out of memory|MemoryError", re.IGNORECASE)


@dataclass
class Change:
    """One case, with a value for each pair of launches."""

    ratios: list[float] = field(default_factory=list)  # the logarithm of the new time over the old
    old_times_us: list[float] = field(default_factory=list)

    @property
    def estimate(self) -> float:
        return median(self.ratios)

    @property
    def interval(self) -> tuple[float, float]:
        return median_interval(self.ratios, _RISK)

    def outcome(self, study: Versus, *, out_of_time: bool = False) -> Outcome:
        """While there is time, a change counts only once its whole interval is beyond the threshold."""
        matters, (low, high) = math.log1p(study.threshold), self.interval
        if -matters < low and high < matters:
            return Outcome.SAME
        if out_of_time and self.ratios:
            low = high = self.estimate
        surely_low, surely_high = median_interval(self.ratios, _FALSE_ALARMS / study.cases_in_run)
        if low > matters and surely_low > 0:
            return Outcome.REGRESSED
        if high < -matters and surely_high < 0:
            return Outcome.IMPROVED
        return Outcome.INCONCLUSIVE


@dataclass
class PairedTimes:
    changes: dict[str, Change] = field(default_factory=lambda: defaultdict(Change))  # by the new side's case id
    failures: list[tuple[Attempt, str]] = field(default_factory=list)  # with the id that the case has on that side
    dropped: dict[str, str] = field(default_factory=dict)  # why a case is timed no more, by the new side's id
    why_not_resident: str = ""
    pairs: int = 0
    seconds: float = 0.0


def pairs_of(journal: Sequence[Attempt]) -> list[dict[str, Attempt]]:
    """The attempts that were started to be compared with each other, by side."""
    pairs: dict[int, dict[str, Attempt]] = defaultdict(dict)
    for attempt in journal:
        pairs[attempt.launch.repeat][turns_of(attempt).side] = attempt
    return list(pairs.values())


def turns_of(attempt: Attempt) -> Turns:
    assert isinstance(attempt.launch.work, Turns)
    return attempt.launch.work


def paired_times(study: Versus, journal: Sequence[Attempt]) -> PairedTimes:
    times = PairedTimes(why_not_resident="" if study.resident else "the config says `resident: false`")
    for pair in pairs_of(journal):
        resident = any(turns_of(attempt).partner for attempt in pair.values())
        durations = [attempt.seconds for attempt in pair.values()]
        times.seconds += max(durations) if resident else sum(durations)
        if resident and (obstacle := _obstacle_to_residence(pair)):
            times.why_not_resident = obstacle
            continue
        for attempt in pair.values():
            _note_trouble(times, attempt)
        if len(pair) == 2:
            times.pairs += 1
            _add_times(times, pair["old"], pair["new"])
    return times


def _obstacle_to_residence(pair: dict[str, Attempt]) -> str:
    """Each side has passed on its own, so trouble in starting or in allocating comes of there being two."""
    if any(attempt.was_cut_off for attempt in pair.values()):
        return ""
    for side, attempt in pair.items():
        if attempt.breakdown and (not attempt.got_going or _OUT_OF_MEMORY.search(attempt.breakdown.reason)):
            return f"beside the other, the {side} side failed: {attempt.breakdown.reason}"
        for leave in (leave for ranks in attempt.leaves.values() for leave in ranks.values()):
            if leave.get("status") == Status.SKIP:
                return f"beside the other, the {side} side had no room: {leave['reason']}"
    met = all("met" in attempt.histories[0].last for attempt in pair.values())
    return "" if met else "the ranks of the two sides did not find each other"


def _note_trouble(times: PairedTimes, attempt: Attempt) -> None:
    turns = turns_of(attempt)
    for task, key in zip(turns.task_ids, turns.compared_ids, strict=True):
        leaves = {leave.get("status"): leave for leave in attempt.leaves.get(task, {}).values()}
        if Status.FAIL in leaves or (task in attempt.affected and task in attempt.settled):
            times.failures.append((attempt, task))
            times.dropped[key] = f"it failed on the {turns.side} side"
        elif Status.SKIP in leaves:
            times.dropped[key] = leaves[Status.SKIP]["reason"]


def _add_times(times: PairedTimes, old: Attempt, new: Attempt) -> None:
    for old_task, new_task in zip(old.finished, new.finished, strict=False):
        before, now = _turn_times(old, old_task), _turn_times(new, new_task)
        if before and now:
            change = times.changes[new_task]
            ratios = [math.log(new_us / old_us) for old_us, new_us in zip(before, now, strict=True)]
            # Each side goes first in one of two rounds, so whatever that is worth cancels in their mean.
            change.ratios.append(median(map(fmean, zip(ratios[::2], ratios[1::2], strict=True))))
            change.old_times_us.append(median(before))


def _turn_times(attempt: Attempt, task: str) -> list[float]:
    """Empty unless every rank of the group took all its turns and got right data."""
    members = [leave for leave in attempt.leaves[task].values() if not leave.get("outside")]
    return members[0]["turns_us"] if all(leave["status"] == Status.PASS for leave in members) else []
