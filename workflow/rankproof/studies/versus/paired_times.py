"""What the journal of a versus study shows. Its strategy and its report both read this, so they always agree."""

import math
import re
from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass, field
from statistics import fmean, median

from rankproof.evidence.journal import Attempt
from rankproof.model.status import Outcome, Status
from rankproof.model.stored.records import Ending
from rankproof.model.work import Turns
from rankproof.studies.versus.median_interval import median_interval
from rankproof.studies.versus.study import Versus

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
    stalls: int = 0  # pairs that hung
    durations: list[float] = field(default_factory=list)  # of the pairs that measured; waiting in vain does not count

    @property
    def seconds(self) -> float:
        return sum(self.durations)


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
    have_met = False
    for pair in pairs_of(journal):
        attempts = pair.values()
        resident = any(turns_of(attempt).partner for attempt in attempts)
        for attempt in attempts:
            _note_failures(times, attempt, is_excused=resident and _broke_of_crowding(attempt, have_met))
            if not resident:
                times.dropped |= {_key(attempt, task): why for task, why in _with_status(attempt, Status.SKIP).items()}
        if resident and (obstacle := _obstacle_to_residence(pair, have_met)):
            times.why_not_resident = obstacle
            continue
        have_met = have_met or _met(pair)
        if any(attempt.ending == Ending.STALLED for attempt in attempts):
            times.stalls += 1
        else:
            durations = [attempt.seconds for attempt in attempts]
            times.durations.append(max(durations) if resident else sum(durations))
        if len(pair) == 2:
            times.pairs += 1
            _add_times(times, pair["old"], pair["new"])
    return times


def _met(pair: dict[str, Attempt]) -> bool:
    return all("met" in attempt.histories[0].last for attempt in pair.values())


def _broke_of_crowding(attempt: Attempt, have_met: bool) -> bool:
    """Each side has passed alone, so a lack of memory comes of there being two. So does a failure in start-up, unless
    they have started together before."""
    if not attempt.breakdown or attempt.breakdown.status == Status.FAIL:
        return False
    return not (attempt.got_going or have_met) or bool(_OUT_OF_MEMORY.search(attempt.breakdown.reason))


def _obstacle_to_residence(pair: dict[str, Attempt], have_met: bool) -> str:
    if any(attempt.was_cut_off for attempt in pair.values()):
        return ""
    for side, attempt in pair.items():
        if attempt.breakdown and _broke_of_crowding(attempt, have_met):
            return f"beside the other, the {side} side failed: {attempt.breakdown.reason}"
        for reason in _with_status(attempt, Status.SKIP).values():
            return f"beside the other, the {side} side had no room: {reason}"
    if _met(pair) or any(attempt.breakdown for attempt in pair.values()):
        return ""
    return "the ranks of the two sides did not find each other"


def _with_status(attempt: Attempt, status: Status) -> dict[str, str]:
    """The tasks that some rank left with it, and why."""
    leaves = ((task, leave) for task, ranks in attempt.leaves.items() for leave in ranks.values())
    return {task: leave["reason"] for task, leave in leaves if leave.get("status") == status}


def _key(attempt: Attempt, task: str) -> str:
    turns = turns_of(attempt)
    return turns.compared_ids[turns.task_ids.index(task)]


def _note_failures(times: PairedTimes, attempt: Attempt, *, is_excused: bool) -> None:
    """Only a breakdown can be excused, never wrong data."""
    broken = [task for task in attempt.affected if task in attempt.settled and not is_excused]
    for task in dict.fromkeys([*_with_status(attempt, Status.FAIL), *broken]):
        times.failures.append((attempt, task))
        times.dropped[_key(attempt, task)] = f"it failed on the {turns_of(attempt).side} side"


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
