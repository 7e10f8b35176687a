"""A rank's communicators, and running one case on them."""

import math
import mmap
import time
from collections.abc import Callable
from functools import partial
from pathlib import Path
from typing import NamedTuple

from rankproof.backends.base import ALIGNMENT, Backend, Communicator, Memory, World
from rankproof.model.case import Case
from rankproof.model.launch import Launch
from rankproof.model.layout import NO_PEER
from rankproof.model.records import Record
from rankproof.model.status import Status
from rankproof.model.work import CALLS_AT_ONCE
from rankproof.native.checker import Checker, make_data
from rankproof.native.kernels import UnsupportedError
from rankproof.worker.bench import Bench, NoRoomError
from rankproof.worker.conditions import burst_calls, check_agreement, check_conditions
from rankproof.worker.leaks import Leak, LeakWatch
from rankproof.worker.memory import LARGE_BYTES, Account, Gauge, Reading, added
from rankproof.worker.memory_limits import why_too_large
from rankproof.worker.node import Node
from rankproof.worker.progress import Progress
from rankproof.worker.slot import Examiner, Slot, as_one_operation
from rankproof.worker.timing import Stopwatch, calls_per_sample
from rankproof.worker.trial import Trial

_WARM_UP_CALLS = 2
_SHIFT_STEP_BYTES = 5 * ALIGNMENT  # an odd multiple, so that rounds visit every aligned place in a page
_ITERATIONS_PER_TURN = 2**20 + 1  # each turn has data of its own
_OVER_BUDGET = "over the memory budget"


class _Group(NamedTuple):
    world: World
    communicator: Communicator
    memory: Reading  # what making the communicator took


def _skip(reason: object) -> Record:
    return {"status": Status.SKIP, "reason": str(reason)}


class Session:
    def __init__(
        self, launch: Launch, backend: Backend, node: Node, progress: Progress, alarm: Callable[[str, Record], None]
    ) -> None:
        self._launch, self._backend, self._node, self._progress = launch, backend, node, progress
        checker = Checker(Path(launch.libraries["check"]))
        beat = partial(progress.working, "checking")
        self._examiner = Examiner(checker, launch.seed, max(1, node.threads), beat, alarm)
        self._gauge = Gauge(backend)
        self._startup = self._gauge.read()
        self._groups: dict[tuple[int, ...], _Group | None] = {}
        self._whole = self._group(tuple(range(launch.ranks)))

    @property
    def shares_device(self) -> bool:
        return bool(self._whole and self._whole.communicator.shares_device)

    def describe(self) -> dict[str, str]:
        assert self._whole
        return self._backend.describe() | self._whole.communicator.describe()

    def close(self) -> None:
        for group in filter(None, reversed(self._groups.values())):
            group.communicator.close()

    def _group(self, members: tuple[int, ...]) -> _Group | None:
        if members not in self._groups:
            world = self._backend.context.world
            subworld = world if members == tuple(range(world.size)) else world.subgroup(members)
            before = self._gauge.read()
            self._progress.waiting("making a communicator")
            communicator = self._backend.connect(members, subworld)
            cost = added(before, self._gauge.read())
            self._groups[members] = _Group(subworld, communicator, cost) if subworld and communicator else None
        return self._groups[members]

    def _bench(self, case: Case, group: _Group) -> Bench:
        return Bench(case, group.world, group.communicator, self._examiner, self._progress, self._launch.inject)

    def run(self, case: Case) -> Record:
        """This rank's `leave` record."""
        return self._within(case, partial(self._run, case))

    def check_briefly(self, case: Case, rounds: int) -> Record:
        """As `run`, with only so many calls, and neither timing nor a memory account."""
        return self._within(case, partial(self._check_briefly, case, rounds))

    def _within(self, case: Case, work: Callable[[_Group], Record]) -> Record:
        """Do the work with the case's group, and with the library set up for the case."""
        group = self._group(case.members)
        if group is None:
            return {"outside": True}
        if reason := self._why_not(case):
            return _skip(reason)
        with group.communicator.for_case(case) as communicator:
            return work(group._replace(communicator=communicator))

    def _check_briefly(self, case: Case, rounds: int, group: _Group) -> Record:
        bench, calls = self._bench(case, group), CALLS_AT_ONCE if case.pacing == "back_to_back" else 1
        if reason := self._why_too_large(bench, calls):
            return _skip(reason)
        trial = Trial(case, group.world, self._examiner)
        try:
            with bench.memory(calls) as memory:
                _check_rounds(trial, bench.slots(memory, calls, ""), rounds)
        except (NoRoomError, UnsupportedError) as error:
            return _skip(error)
        return trial.record()

    def _run(self, case: Case, group: _Group) -> Record:
        bench = self._bench(case, group)
        timing_s = self._launch.effort.timing_s if self._node.threads else 0.0
        timed_calls = 0 if self._backend.context.spec.simulated else calls_per_sample(bench)
        slots = max(timed_calls, burst_calls(bench))
        if reason := self._why_too_large(bench, slots):
            return _skip(reason)
        trial, watch = Trial(case, group.world, self._examiner), LeakWatch()
        account = Account(self._gauge, careful=bench.arena.size_bytes >= LARGE_BYTES or self._launch.effort.soak_s > 0)
        record: Record = {}
        excess = no_room = ""
        try:
            with bench.reserving(slots):
                record, excess = self._check_plainly(trial, bench, account, watch)
                with bench.memory(slots) as memory:
                    check_conditions(trial, bench, memory)  # first, as they say more of a fault than timed calls
                    if timed_calls:
                        record |= _time_case(trial, bench, memory, timing_s)
            check_agreement(trial, bench)
        except (NoRoomError, UnsupportedError) as error:
            if not trial.iterations:
                return _skip(error)
            if isinstance(error, UnsupportedError):
                raise
            no_room = f"no room for the calls after the first {trial.iterations}: {error}"
        record |= trial.record() | account.columns(self._startup, group.memory)
        record = _with_memory_findings(record, excess, watch.leaks(), no_room)
        if timed_calls > 1 and "slowest_us" not in record and record["status"] == Status.PASS:
            record["status"] = Status.SKIP  # the case is about a batch, and none was made
        return record

    def time_turn(self, case: Case, round_number: int, calls: int) -> Record:
        """Time and check at least so many calls of a case that `run` did not skip, in new buffers. All ranks call this.

        The record has `slowest_us`, `timer` and `timer_revision`, which are the same on all ranks of the group; and
        this rank's `seconds` for the turn, `status`, `iterations` and the fields of a failure, as in `leave`.
        Without room for the buffers, it is a SKIP.
        """
        return self._within(case, partial(self._time_turn, case, round_number, calls))

    def _time_turn(self, case: Case, round_number: int, calls: int, group: _Group) -> Record:
        started = time.perf_counter()
        bench = self._bench(case, group)
        trial = Trial(case, group.world, self._examiner, first_iteration=(round_number + 1) * _ITERATIONS_PER_TURN)
        shift = round_number * _SHIFT_STEP_BYTES % mmap.PAGESIZE
        try:
            with bench.memory(calls_per_sample(bench), shift=shift) as memory:
                record = _time_turn(trial, bench, memory, shift, calls)
        except NoRoomError as error:
            return _skip(error)
        return record | trial.record() | {"seconds": time.perf_counter() - started}

    def _why_not(self, case: Case) -> str | None:
        if reason := self._backend.unsupported(case):
            return reason
        ranks = case.group_size
        if case.is_plain and not self._examiner.checker.sees_dropped_rank(make_data(case.dtype, case.op, ranks)):
            return f"on {ranks} ranks every {case.dtype} avg that does not overflow is 0, so it proves nothing"
        return None

    def _why_too_large(self, bench: Bench, slots: int) -> str:
        if bench.bytes_for(slots) < LARGE_BYTES:
            return ""
        return why_too_large(bench, slots, self._backend, self._node)

    def _check_plainly(self, trial: Trial, bench: Bench, account: Account, watch: LeakWatch) -> tuple[Record, str]:
        """The plain iterations, which the memory account is about. Returns what they show, and any excess of memory."""
        payload_bytes, effort = bench.arena.payload_bytes, self._launch.effort
        with bench.memory(1) as memory:
            slot = bench.slot(memory)
            trial.prepare([slot])  # a page takes memory only once it is written
            account.read()
            trial.check_in_stages(slot, effort, lambda: watch.note(account.read(), trial.iterations))
            record: Record = {"timer": slot.operation.timer, "emulated": slot.operation.emulated}
            del slot
        buffers = {"host": 0 if memory.checker else payload_bytes, "device": payload_bytes}
        record["payload_bytes"] = payload_bytes
        if bench.layout.recv_from != NO_PEER:
            record["peer"] = bench.case.members[bench.layout.recv_from]
        return record, account.over_budget(buffers, effort.memory_budget)


def _check_rounds(trial: Trial, slots: list[Slot], rounds: int) -> None:
    operation = as_one_operation(slots)
    for _ in range(rounds):
        trial.check(slots, operation.run)


def _time_case(trial: Trial, bench: Bench, memory: Memory, budget_s: float) -> Record:
    stopwatch = Stopwatch(trial, bench.slots(memory, calls_per_sample(bench), "timed"), bench.group)
    stopwatch.run_for(budget_s)
    return stopwatch.figures()


def _time_turn(trial: Trial, bench: Bench, memory: Memory, shift: int, calls: int) -> Record:
    per_sample = calls_per_sample(bench)
    stopwatch = Stopwatch(trial, bench.slots(memory, per_sample, "timed", shift), bench.group)
    stopwatch.warm_up(math.ceil(_WARM_UP_CALLS / per_sample))
    stopwatch.run(math.ceil(calls / per_sample))
    return stopwatch.slowest()


def _with_memory_findings(record: Record, excess: str, leaks: list[Leak], no_room: str) -> Record:
    if sizes := [leak.size_bytes for leak in leaks if leak.size_bytes]:
        record["leak_bytes"] = max(sizes)
    if reasons := list(filter(None, [record.get("reason"), excess, *(leak.reason for leak in leaks), no_room])):
        record["reason"] = "; ".join(reasons)
    for cause in [leak.cause for leak in leaks] + ([_OVER_BUDGET] if excess else []):
        if record["status"] == Status.PASS:
            record |= {"status": Status.FAIL, "cause": cause, "other_causes": []}
        else:
            record["other_causes"].append(cause)
    return record
