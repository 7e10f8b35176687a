"""The simplest strategy: what remains of the planned cases, until none is left or the restarts are spent."""

import math
from collections import Counter
from collections.abc import Sequence
from dataclasses import replace

from rankproof.evidence.journal import Attempt
from rankproof.model.case import Case
from rankproof.model.launch import Launch
from rankproof.model.work import Cases


def remaining_work(planned: Launch, journal: Sequence[Attempt]) -> list[Launch]:
    settled = {task for attempt in journal for task in attempt.settled}
    if settled.issuperset(planned.task_ids):
        return []
    ended = [attempt for attempt in journal if not attempt.was_cut_off]
    if len(ended) > planned.effort.restarts or not all(attempt.got_going for attempt in ended):
        return []
    if not isinstance(planned.work, Cases):
        return [planned]
    broken = {task for attempt in ended for task in attempt.affected}
    return [replace(planned, work=Cases(_likely_to_break_last(planned.cases, settled, broken)))]


def _likely_to_break_last(cases: Sequence[Case], settled: set[str], broken: set[str]) -> tuple[Case, ...]:
    """The cases that remain. Those most like the broken ones wait, so that one fault cannot use up every restart."""
    remaining = [case for case in cases if case.case_id not in settled]
    if not broken:
        return tuple(remaining)
    tried = Counter(value for case in cases if case.case_id in settled for value in _axis_values(case))
    broke = Counter(value for case in cases if case.case_id in broken for value in _axis_values(case))
    # Ochiai's measure: highest for a value that every broken case has, and no other.
    suspicion = {value: count / math.sqrt(tried[value]) for value, count in broke.items()}
    return tuple(
        sorted(remaining, key=lambda case: sorted((suspicion.get(v, 0) for v in _axis_values(case)), reverse=True))
    )


def _axis_values(case: Case) -> list[tuple[str, object]]:
    return [(axis, value) for axis, value in vars(case).items() if axis != "case_id"]
