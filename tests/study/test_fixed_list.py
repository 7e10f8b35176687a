"""What remains of a planned launch, against a simulated library."""

from itertools import product
from pathlib import Path

import pytest

from rankproof.evidence.breakdowns import Breakdown
from rankproof.evidence.journal import Attempt
from rankproof.evidence.rank_history import RankHistory
from rankproof.launch.fixed_list import remaining_work
from rankproof.model.case import Case
from rankproof.model.launch import Effort, Launch
from rankproof.model.status import Status
from rankproof.model.stored.records import Ending
from rankproof.model.work import Cases

AXES = product(["all_gather", "broadcast", "gather", "scatter"], ["float16", "float32", "int8"], [False, True])
CASES = tuple(
    Case("mpi", collective, 2, count, dtype, in_place=in_place)
    for collective, dtype, in_place in AXES
    for count in (2, 64, 1024, 65536, 2**20)
)
PLANNED = Launch("s", "mpi", 2, work=Cases(CASES), effort=Effort(restarts=3))
CRASH = Breakdown(Status.CRASH, "died of SIGSEGV", "")


def attempt(launch, crashes, ending=Ending.EXITED):
    tasks, histories = launch.task_ids, [RankHistory(0, entered=1)]
    place = next((place for place, case in enumerate(launch.cases) if crashes(case)), len(tasks))
    breakdown = CRASH if place < len(tasks) else None
    return Attempt(launch, Path(), ending, histories, tasks[:place], breakdown, tasks[place : place + 1])


def study(crashes):
    journal = []
    while launches := remaining_work(PLANNED, journal):
        journal += [attempt(launch, crashes) for launch in launches]
    return journal


def test_a_sound_library_runs_the_cases_once_in_their_planned_order():
    assert [attempt.finished for attempt in study(lambda case: False)] == [PLANNED.task_ids]


@pytest.mark.parametrize(
    "crashes",
    [
        lambda case: case.dtype == "float16",
        lambda case: case.dtype == "int8",
        lambda case: case.collective == "all_gather",
        lambda case: case.in_place,
        lambda case: case.count == 2,
        lambda case: case.collective == "broadcast" and case.in_place and case.count >= 1024,
    ],
)
def test_one_fault_does_not_use_up_the_restarts_of_other_cases(crashes):
    journal = study(crashes)
    assert len(journal) == 4
    assert {task for attempt in journal for task in attempt.finished} == {
        case.case_id for case in CASES if not crashes(case)
    }


def test_a_launch_that_was_cut_off_repeats_its_last_case_and_costs_no_restart():
    journal = [attempt(PLANNED, lambda case: case == CASES[3], Ending.KILLED)] * 9
    assert [launch.cases for launch in remaining_work(PLANNED, journal)] == [CASES[3:]]


def test_ranks_that_never_got_going_are_not_started_again():
    never = Attempt(PLANNED, Path(), Ending.EXITED, [RankHistory(0)], (), CRASH, PLANNED.task_ids[:1])
    assert remaining_work(PLANNED, [never]) == []
