"""The strategy of `versus`: start both stacks again and again, for the cases that are not yet decided."""

from collections.abc import Mapping, Sequence
from dataclasses import replace
from functools import partial
from pathlib import Path
from statistics import fmean

from rankproof.evidence.journal import Attempt, Strategy, read_journal
from rankproof.evidence.rank_history import RankHistory
from rankproof.model.case import Case
from rankproof.model.launch import Launch
from rankproof.model.status import Outcome, Status
from rankproof.model.stored.records import Record, attempt_folder
from rankproof.model.work import Turns
from rankproof.studies.versus.paired_times import paired_times, pairs_of, turns_of
from rankproof.studies.versus.study import Versus

_FEWEST_CALLS = 3  # in a turn
_FEWEST_ROUNDS, _MOST_ROUNDS = 2, 32  # of a case in a launch
# Of the study's time, what the turns of one pair of launches take. A launch has luck too, which no round removes.
_SHARE_PER_PAIR = 0.015


def strategy(study: Versus, runs: Path) -> Strategy:
    return partial(next_pair, study, checked_times(study.old, runs) | checked_times(study.new, runs))


def checked_times(launch: Launch, runs: Path) -> dict[str, float]:
    """The microseconds of each case that the launch's own study found right, and timed with a core per rank."""
    times: dict[str, float] = {}
    spoilt: set[str] = set()

    def note(_: Path, history: RankHistory, leaves: list[Record]) -> None:
        crowded = history.last.get("ready", {}).get("oversubscribed")
        for leave in (leave for leave in leaves if not leave.get("outside")):
            if leave["status"] == Status.PASS and leave.get("slowest_us") and not crowded:
                times[leave["task"]] = leave["slowest_us"]
            else:
                spoilt.add(leave["task"])

    finished = {task for attempt in read_journal(runs / launch.folder, launch, note) for task in attempt.finished}
    return {task: times[task] for task in finished - spoilt}


def next_pair(study: Versus, checked_us: Mapping[str, float], journal: Sequence[Attempt]) -> list[Launch]:
    """Both sides at once; or, where they cannot be resident together, one after the other."""
    times, pairs = paired_times(study, journal), pairs_of(journal)
    last = journal[-1] if journal else None
    if last and len(pairs[-1]) == 1 and not turns_of(last).partner and not last.was_cut_off:
        return [_other_side(study, last.launch, turns_of(last))]
    undecided = [
        (old, new)
        for old, new in zip(study.old.cases, study.new.cases, strict=True)
        if old.case_id in checked_us
        and new.case_id in checked_us
        and new.case_id not in times.dropped
        and times.changes[new.case_id].outcome(study) == Outcome.INCONCLUSIVE
    ]
    is_out_of_time = times.durations and times.seconds + fmean(times.durations) > study.seconds
    if not undecided or is_out_of_time or times.stalls > study.launch.effort.restarts:
        return []

    seconds_per_case = study.seconds * _SHARE_PER_PAIR / len(undecided)
    sizes = [
        _calls_and_rounds(new, max(checked_us[old.case_id], checked_us[new.case_id]), seconds_per_case)
        for old, new in undecided
    ]
    calls, rounds = zip(*sizes, strict=True)
    side = ("old", "new")[len(pairs) % 2]
    compared = tuple(new.case_id for _, new in undecided)
    turns = Turns(_cases(study, side, compared), side, compared, calls, rounds, goes_first=True)
    first = replace(getattr(study, side), work=turns, repeat=len(pairs), folder=study.folder)
    if times.why_not_resident:
        return [first]
    first_folder, second_folder = (attempt_folder(Path(), len(journal) + place).name for place in (1, 2))
    second = _other_side(study, first, replace(turns, partner=first_folder))
    return [replace(first, work=replace(turns, partner=second_folder)), second]


def _calls_and_rounds(case: Case, time_us: float, seconds: float) -> tuple[int, int]:
    """Calls in a turn, and as many turns per side as fit. Those are even, so that each side goes first as often."""
    call_us = 3 * time_us + 10  # with filling its buffers and checking them
    setting_up_us = 1000 + case.bytes / 250  # new buffers, mostly
    # Each turn has luck of its own, so many short ones tell more than a few long ones.
    calls = max(round(setting_up_us / 2 / call_us), _FEWEST_CALLS)
    turn_us = setting_up_us + (calls + 2) * call_us  # two calls warm up
    fitting = int(seconds * 1e6 / (4 * turn_us)) * 2
    return calls, min(max(fitting, _FEWEST_ROUNDS), _MOST_ROUNDS)


def _other_side(study: Versus, launch: Launch, turns: Turns) -> Launch:
    side = "new" if turns.side == "old" else "old"
    turns = replace(turns, cases=_cases(study, side, turns.compared_ids), side=side, goes_first=False)
    other: Launch = getattr(study, side)
    return replace(other, work=turns, repeat=launch.repeat, folder=study.folder)


def _cases(study: Versus, side: str, compared_ids: tuple[str, ...]) -> tuple[Case, ...]:
    own = dict(zip(study.new.task_ids, getattr(study, side).cases, strict=True))
    return tuple(own[case_id] for case_id in compared_ids)
