"""A results folder as a launch of many ranks would leave it, on a good day or a bad one. No rank is started."""

import json
import math
import random
from collections.abc import Iterator
from dataclasses import replace
from enum import StrEnum
from itertools import product
from pathlib import Path

from rankproof.model.calls.collectives import COLLECTIVES
from rankproof.model.calls.dtypes import DTYPES
from rankproof.model.calls.shares import pairing_rounds, partner
from rankproof.model.case import Case
from rankproof.model.launch import Launch, Placement
from rankproof.model.plan import PLAN_FILE, RUNS, Plan
from rankproof.model.stored.records import (
    BEGIN_FILE,
    END_FILE,
    LAUNCH_FILE,
    Ending,
    attempt_folder,
    host_file,
    log_file,
    records_file,
)
from rankproof.model.work import Cases

COLLECTIVES_RUN = ("all_gather", "all_reduce", "reduce_scatter", "broadcast", "all_to_all")
RANKS_PER_HOST = 8
BAD_RANK, LATE_RANK = 3, 77
BAD_CASES = 20  # the first ones
RESTARTS = 3

_HOST = {"cpu": "generated", "cores": 64, "memory_bytes": 2**39, "kernel": "6.8", "devices": [], "device_names": []}
_STACK = "Thread 0x{:016x} (most recent call first):\n" + '  File "/site/rankproof/worker/trial.py", line 9 in f\n' * 24
# Spelt out, since json.dumps would take longer to write the records than they take to collect.
_TASK = (
    '{"event": "enter", "at": %.4f, "task": "%s"}\n'
    '{"event": "leave", "at": %.4f, "task": "%s", "timer": "native", "emulated": "", "payload_bytes": %d, '
    '"slowest_us": %.3f, "timer_revision": 2, "time_us": %.3f, "min_us": %.3f, "p99_us": %.3f, "max_us": %.3f, '
    '"late_us": %.3f, "steadily_late_us": %.3f, %s, "iterations": 933, "checked_share": 1.0, '
    '"host_startup_bytes": %d, "host_communicator_bytes": 8192, "host_allocation_bytes": %d, '
    '"host_first_call_bytes": %d, "host_growth_bytes": 0}\n'
)
_PASSED = '"status": "PASS", "wrong": 0'
_FAILED = (
    '"status": "FAIL", "wrong": 1, "failures": 2, "failed": [0, 7], "first_bad_index": {0}, "expected": "5.0", '
    '"actual": "7.0", "shard": 1, "cause": "flipped bit", "looks_like": "one flipped bit", "other_causes": [], '
    '"reason": "1 wrong, the first at index {0}: 7.0 where 5.0 belongs; looks like one flipped bit"'
)


class Day(StrEnum):
    """On each, BAD_RANK is wrong in the first cases and LATE_RANK is always late, unless it says otherwise."""

    USUAL = "usual"
    HANG = "a hang in the last case, with a stack for every rank"
    CRASH = "one rank killed in the first case, and no restart"
    RESTARTS = "three hangs, each followed by a restart"
    ALL_WRONG = "every rank wrong in every case"
    MANY_LATE = "every third host late"
    LEAKS = "every rank leaks in every case"
    CUT = "every record file cut short in its last case"
    PAIRWISE = "a pairwise suite, in which every link of the late rank is slow"


def write_launch(folder: Path, ranks: int, case_count: int, day: Day = Day.USUAL) -> None:
    cases, nodes = _cases(ranks, case_count, day), _nodes(ranks)
    launch = Launch("sweep", "mpi", ranks, work=Cases(cases), folder="sweep", placement=Placement(nodes=nodes))
    study = folder / RUNS / launch.folder
    study.mkdir(parents=True)
    Plan({"suites": [{"name": "sweep"}]}, [launch], []).write(folder / PLAN_FILE)
    for node in range(nodes):
        host_file(study, f"node{node}").write_text(json.dumps(_HOST))
    restarted = [case_count * part // (RESTARTS + 1) for part in range(1, RESTARTS + 1)]
    stops = {Day.HANG: [case_count - 1], Day.CRASH: [0], Day.RESTARTS: [*restarted, case_count]}.get(day, [case_count])
    first = 0
    for number, stop in enumerate(stops, 1):
        _write_attempt(attempt_folder(study, number), replace(launch, work=Cases(cases[first:])), first, stop, day)
        first = stop + 1


def _nodes(ranks: int) -> int:
    return math.ceil(ranks / RANKS_PER_HOST)


def _cases(ranks: int, count: int, day: Day) -> tuple[Case, ...]:
    nodes = _nodes(ranks)
    if day == Day.PAIRWISE:
        rounds = range(min(count, pairing_rounds(ranks)))
        return tuple(Case("mpi", "send_recv", ranks, 1 << 16, pairing=pairing, nodes=nodes) for pairing in rounds)
    kinds = list(product(COLLECTIVES_RUN, DTYPES))
    return tuple(
        Case("mpi", collective, ranks, ranks << power, dtype, "sum" * COLLECTIVES[collective].reduces, nodes=nodes)
        for (collective, dtype), power in product(kinds, range(math.ceil(count / len(kinds))))
    )[:count]


def _write_attempt(attempt: Path, launch: Launch, first: int, stop: int, day: Day) -> None:
    """Its cases are those of the plan from `first` on, and it breaks down in that of number `stop`, if there is one."""
    attempt.mkdir()
    done, broken = launch.cases[: stop - first], launch.cases[stop - first :][:1]
    ending = Ending.STALLED if broken and day != Day.CRASH else Ending.EXITED
    launch.write(attempt / LAUNCH_FILE)
    (attempt / BEGIN_FILE).write_text(json.dumps({"first_task": first}))
    (attempt / END_FILE).write_text(json.dumps({"ending": ending, "at": "2026-01-01T00:00:00+00:00"}))
    tasks = [(number, case.case_id, case.bytes, case.pairing) for number, case in enumerate(done, first)]
    for rank in range(launch.ranks):
        lines = [*_opening(rank, launch.ranks), *_tasks(rank, launch.ranks, tasks, day), *_closing(rank, broken, day)]
        text = "".join(lines)
        records_file(attempt, rank).write_text(text[: text.rindex("slowest_us")] if day == Day.CUT else text)
        log_file(attempt, rank).write_text(f"rank {rank}: Connection closed by peer\n" * 20 if broken else "")


def _line(event: str, **fields: object) -> str:
    return json.dumps({"event": event, "at": 1.7e9, **fields}) + "\n"


def _position(phase: str, waiting: bool = True) -> dict[str, object]:
    return {"beats": 11552, "step": 138, "waiting": waiting, "phase": phase}


def _opening(rank: int, ranks: int) -> Iterator[str]:
    yield _line("start", host=f"node{rank // RANKS_PER_HOST}", pid=1000 + rank)
    yield _line("world", rank=rank, size=ranks)
    cores = [rank % RANKS_PER_HOST]
    yield _line("ready", cores=cores, oversubscribed=False, library="generated", path="/site/libmpi.so")


def _tasks(rank: int, ranks: int, tasks: list[tuple[int, str, int, int | None]], day: Day) -> Iterator[str]:
    draw, beat = random.Random(rank).random, _line("beat", **_position("checking"))
    is_late = rank // RANKS_PER_HOST % 3 == 0 if day == Day.MANY_LATE else rank == LATE_RANK
    failed = _FAILED.format(rank)
    for number, case_id, size, pairing in tasks:
        jitter, slowest, at = draw(), 20 + size / 2e4, 1.7e9 + number / 10
        own, late = slowest * (0.9 + 0.1 * jitter), 5 * jitter + 3000 * is_late
        outcome = failed if day == Day.ALL_WRONG or (rank == BAD_RANK and number < BAD_CASES) else _PASSED
        if day == Day.LEAKS:
            outcome += f', "leak_bytes": {int(2**24 * (1 + jitter))}'
        if pairing is not None:
            peer = partner(rank, ranks, pairing)
            own, outcome = own + 3000 * (LATE_RANK in (rank, peer)), f'{outcome}, "peer": {peer}'
        times = slowest, own, own - 1 - draw(), own + 40 * draw(), own + 40 + 4000 * draw(), late, late * 0.9
        memory = 9e7 + 4096 * (rank % 97), 2 * size + 4096 * int(8 * jitter), 4096 * int(3 * jitter)
        yield _TASK % (at, case_id, at + jitter / 10, case_id, 2 * size, *times, outcome, *memory)
        if number % 5 == 0:  # a monitor writes two in a second
            yield beat


def _closing(rank: int, broken: tuple[Case, ...], day: Day) -> Iterator[str]:
    if not broken:
        yield _line("finish")
        yield _line("exit", **_position("shut-down"), code=0)
        return
    yield _line("enter", task=broken[0].case_id)
    position = _position(broken[0].collective, waiting=rank != BAD_RANK)
    if day != Day.CRASH:
        yield _line("halt", **position, stack=_STACK.format(rank))
    else:
        yield _line("exit", **position, code=-9) if rank == BAD_RANK else _line("stopped", **position)
