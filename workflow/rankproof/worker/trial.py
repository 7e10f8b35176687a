"""The checked calls of one case on one rank, and what they add up to."""

import math
import operator
import time
from collections import Counter
from collections.abc import Callable, Sequence

from rankproof.backends.base import Step, World
from rankproof.model.case import Case
from rankproof.model.conditions import CONDITIONS
from rankproof.model.dtypes import DATA_KINDS
from rankproof.model.launch import Effort
from rankproof.model.records import Record
from rankproof.model.status import Status
from rankproof.native import abi
from rankproof.native.checker import make_data
from rankproof.worker.barrier import BarrierCheck
from rankproof.worker.interlude import Interlude
from rankproof.worker.leaks import POOLS_FULL_CALLS, STAGES, Growth
from rankproof.worker.region import Finding
from rankproof.worker.slot import Damage, Examiner, PlainSlot, Slot

_USUAL_ITERATIONS = 20
_FULL_EFFORT_BYTES = 16 * 1024**2  # larger cases get fewer iterations
_FIRST_SOAK_STAGE_S = 0.01
_LISTED_FAILURES = 100
_DIGEST_FACTOR = 0x9E3779B97F4A7C15


def data_seed(seed: int, case: Case) -> int:
    """Each case has data of its own, or what the last one left in a library's staging area would be right again."""
    return seed ^ int(case.case_id, 16)


class Trial:
    def __init__(self, case: Case, group: World, examiner: Examiner, first_iteration: int = 0) -> None:
        self._case, self._group, self._checker, self._alarm = case, group, examiner.checker, examiner.alarm
        seed = data_seed(examiner.seed, case)
        self._data = abi.Data(seed=seed)  # a case that is not plain needs only this and the iteration
        if case.is_plain:
            self._data = make_data(case.dtype, case.op, group.size, kind=case.data, seed=seed, threads=examiner.threads)
        self._data.iteration = first_iteration
        self._barrier = BarrierCheck(group, case.members) if case.collective == "barrier" else None
        self.iterations = self.failures = self._unchecked = 0
        self._digests: Counter[str] = Counter()  # by the record's field
        self._worst_error: float | None = None
        self._failed: list[int] = []
        self._failures: dict[str, Record] = {}  # the first in each place
        self._note = ""

    def use_data(self, kind: str) -> None:
        self._data.kind = DATA_KINDS.index(kind)

    def prepare(self, slots: Sequence[Slot]) -> None:
        """Give each slot the data of a new iteration. They lie in one memory."""
        for slot in slots:
            self._data.iteration += 1
            slot.prepare(self._data)
        slots[0].memory.publish()

    def judge(self, slots: Sequence[Slot]) -> None:
        """Check what a call left in each of the slots that were last prepared, and count the iterations."""
        if self._barrier:  # it leaves nothing to check
            self._unchecked += len(slots)
            return
        slots[0].memory.retrieve()
        self._data.iteration -= len(slots)
        for slot in slots:
            self._data.iteration += 1
            found, damage = slot.judge(self._data)
            self._note = self._note or slot.note
            self._note_rounding(found, slot.condition)
            self._count(damage, slot.condition)

    def interlude(self, slots: Sequence[Slot]) -> Interlude | None:
        """None where the checker cannot work alone on the library's own buffers."""
        memory, plain = slots[0].memory, [slot for slot in slots if isinstance(slot, PlainSlot)]
        if not plain or self._case.data != "exact" or memory.checker or memory.view != memory.address:
            return None
        return Interlude(plain, self._data, self._checker.c)

    @property
    def last_iteration(self) -> int:
        return int(self._data.iteration)

    def count_passed(self, calls: int) -> None:
        """Calls that an interlude judged, and followed with new data."""
        self._data.iteration += calls
        if self._barrier:
            self._unchecked += calls
        else:
            self.iterations += calls

    def check(self, slots: Sequence[Slot], calls: Step) -> None:
        """`calls` makes one call in each slot."""
        if self._barrier:
            failure = self._barrier.run(calls, self.iterations)
            self._count({"barrier": failure.copy} if failure else {}, slots[0].condition)
        else:
            self.prepare(slots)
            calls()
            self.judge(slots)

    def _count(self, damage: Damage, condition: str) -> None:
        if damage:
            if new := {place: describe() for place, describe in damage.items() if place not in self._failures}:
                self._failures |= {place: _under(condition, failure) for place, failure in new.items()}
                self._alarm(self._case.case_id, self._failure())
            self.failures += 1
            if len(self._failed) < _LISTED_FAILURES:
                self._failed.append(self.iterations)
        self.iterations += 1

    def _failure(self) -> Record:
        first, *others = self._failures.values()
        return first | {"other_causes": [other["cause"] for other in others]}

    def _note_rounding(self, found: Finding, condition: str) -> None:
        if not found.digest:
            return
        name = "inexact_digest" if condition == "inexact" else "digest"
        self._digests[name] = (self._digests[name] * _DIGEST_FACTOR + found.digest) % 2**64
        # The error is reported for the case's own data. JSON has no infinity; `actual` shows it.
        if condition != "inexact" and math.isfinite(found.worst_error):
            self._worst_error = max(self._worst_error or 0.0, found.worst_error)

    def _repeat(self, slot: Slot, iterations: int) -> None:
        for _ in range(iterations):
            self.check([slot], slot.operation.run)

    def _needed_iterations(self, asked: int | None) -> int:
        """Never fewer than it takes for every rank to decide an element, or to come late to a barrier."""
        case = self._case
        by_size = _USUAL_ITERATIONS * _FULL_EFFORT_BYTES // max(case.bytes, _FULL_EFFORT_BYTES)
        wanted = asked or max(1 + STAGES, by_size)
        if self._barrier or not case.is_plain:
            return max(wanted, self._group.size) if self._barrier or case.op else wanted
        return max(wanted, self._checker.iterations_to_cover(self._data, case.count))

    def _soak(self, slot: Slot, seconds: float, calls_at_once: int) -> None:
        deadline = time.monotonic() + seconds
        while self._group.merge(time.monotonic() < deadline, operator.or_):
            self._repeat(slot, calls_at_once)

    def check_in_stages(self, slot: Slot, effort: Effort, look: Callable[[], Growth]) -> None:
        """The plain iterations. `look` reads what the rank holds, after the first call and after each stage."""
        rest = self._needed_iterations(effort.iterations) - 1
        for calls in (1, *(rest * (stage + 1) // STAGES - rest * stage // STAGES for stage in range(STAGES))):
            self._repeat(slot, calls)
            own = look()
        growth = self._group.merge(int(own), max)
        for seconds in _soak_stages(effort.soak_s):
            if growth == Growth.RUNAWAY:
                break
            self._soak(slot, seconds, min(rest + 1, _USUAL_ITERATIONS))
            growth = self._group.merge(int(look()), max)
        # Until a library's pools are full, they grow as a leak does.
        while growth == Growth.STEADY and self.iterations < POOLS_FULL_CALLS:
            self._repeat(slot, self.iterations)
            growth = self._group.merge(int(look()), max)
        if self._case.is_plain and not self._checker.sees_dropped_rank(self._data):
            self._note = "the rounding bound of random data could hide a dropped rank, so exact data was checked too"
            self.use_data("exact")
            self._repeat(slot, self._needed_iterations(effort.iterations))

    def record(self) -> Record:
        record: Record = {"status": Status.PASS, "wrong": 0, "iterations": self.iterations}
        record["checked_share"] = round(self.iterations / max(1, self.iterations + self._unchecked), 4)
        record |= {name: f"{digest:016x}" for name, digest in self._digests.items()}
        if self._worst_error is not None:
            record["worst_error"] = self._worst_error
        if self._note:
            record["reason"] = self._note
        if self.failures:
            record |= {"status": Status.FAIL, "failures": self.failures, "failed": self._failed, **self._failure()}
        return record


def _soak_stages(seconds: float) -> list[float]:
    """The last ones are equal. The first is split into ever longer ones, so that a fast leak is stopped in time."""
    if not seconds:
        return []
    stages = [seconds / (1 + STAGES)] * (1 + STAGES)
    while stages[0] > _FIRST_SOAK_STAGE_S:
        stages[:1] = [stages[0] / 2] * 2
    return stages


def _under(condition: str, failure: Record) -> Record:
    if not condition:
        return failure
    return failure | {"condition": condition, "reason": f"{CONDITIONS[condition]}: {failure['reason']}"}
