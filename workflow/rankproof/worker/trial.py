"""The checked iterations of one case on one rank."""

import math
import time
from collections.abc import Callable, Iterator
from typing import NamedTuple

from rankproof.backends.base import Binding, Operation, World
from rankproof.model.case import Case
from rankproof.model.dtypes import DATA_KINDS
from rankproof.model.launch import Effort
from rankproof.model.layout import Segment
from rankproof.model.records import Record
from rankproof.model.status import Status
from rankproof.native.checker import Checker, make_data
from rankproof.worker.arena import Arena
from rankproof.worker.barrier import BarrierCheck
from rankproof.worker.diagnosis import Diagnosis
from rankproof.worker.region import Finding, Region

_USUAL_ITERATIONS = 20
_FULL_EFFORT_BYTES = 16 * 1024**2  # larger cases get fewer iterations
_STAGES, _FURTHER_STAGES = 3, 6
_POOLS_FULL_ITERATIONS = 60
_LISTED_FAILURES = 100
_DIGEST_FACTOR = 0x9E3779B97F4A7C15


class Examiner(NamedTuple):
    """What all trials of a rank share."""

    checker: Checker  # the host's
    seed: int
    threads: int
    beat: Callable[[], None]  # a sign of life
    alarm: Callable[[str, Record], None] = lambda case_id, failure: None  # told of a case's first failure at once


def data_seed(seed: int, case: Case) -> int:
    """Each case has data of its own, or what the last one left in a library's staging area would be right again."""
    return seed ^ int(case.case_id, 16)


class Trial:
    def __init__(self, binding: Binding, arena: Arena, operation: Operation, group: World, examiner: Examiner) -> None:
        case, layout = binding.case, binding.layout
        self._case, self._memory, self._arena = case, binding.memory, arena
        self._operation, self._group, self._checker = operation, group, examiner.checker
        seed = data_seed(examiner.seed, case)
        self._data = make_data(case.dtype, case.op, group.size, kind=case.data, seed=seed, threads=examiner.threads)
        self._barrier = BarrierCheck(operation, group, case.members) if case.collective == "barrier" else None
        self._alarm = examiner.alarm
        self._diagnosis = Diagnosis(binding, group.rank, examiner.checker)

        def region(offset: int, *segments: Segment) -> Region:
            return Region(binding, offset, segments, binding.memory.checker or examiner.checker, examiner.beat)

        sent = Segment(0, layout.send_count, group.rank, 0)
        self._input = self._kept_input = region(binding.send_offset, sent)
        self._output = region(binding.recv_offset, *layout.segments)
        if operation.input_undefined:
            self._kept_input = region(binding.send_offset)
        elif case.in_place and layout.recv_count:
            start = layout.recv_start - layout.send_start
            self._kept_input = region(binding.send_offset, *_outside(sent, start, start + layout.recv_count))

        self.iterations = self._failures = self._digest = 0
        self._worst_error = 0.0
        self._failed: list[int] = []
        self._first_failure: Record = {}
        self._note = ""
        arena.set_guards(self._memory)

    def prepare(self) -> None:
        """New inputs, and outputs in which every element is wrong."""
        self._data.iteration += 1
        self._output.poison(self._data)  # first, since in place the input overwrites some of it
        self._input.fill(self._data)
        self._memory.publish()

    def rewrite_input(self) -> None:
        """New values, as a real program would send: unchanged ones stay in the readers' caches."""
        self._data.iteration += 1
        self._input.fill(self._data)
        self._memory.publish()

    def judge(self) -> None:
        """Check what the call left, and count the iteration."""
        if self._barrier:  # it leaves nothing to check
            return
        self._memory.retrieve()
        if failure := self._first_fault():
            self._arena.set_guards(self._memory)
        self._count(failure)

    def _count(self, failure: Record | None) -> None:
        if failure:
            if not self._failures:
                self._alarm(self._case.case_id, failure)
            self._failures += 1
            self._first_failure = self._first_failure or failure
            if len(self._failed) < _LISTED_FAILURES:
                self._failed.append(self.iterations)
        self.iterations += 1

    def _first_fault(self) -> Record | None:
        if (found := self._note_rounding(self._output.verify(self._data))).wrong:
            return self._first_failure or self._diagnosis.of_output(self._data, found)
        if breach := self._arena.breach(self._memory):
            return {"cause": "out-of-bounds write", "reason": breach}
        if (found := self._kept_input.verify(self._data)).wrong:
            return self._first_failure or self._diagnosis.of_input(self._data, found)
        return None

    def _note_rounding(self, found: Finding) -> Finding:
        if found.digest:
            self._digest = (self._digest * _DIGEST_FACTOR + found.digest) % 2**64
            if math.isfinite(found.worst_error):  # JSON has no infinity; `actual` shows it
                self._worst_error = max(self._worst_error, found.worst_error)
        return found

    def _check(self, iterations: int) -> None:
        for _ in range(iterations):
            if self._barrier:
                self._count(self._barrier.run(self.iterations))
            else:
                self.prepare()
                self._operation.run()
                self.judge()

    def _needed_iterations(self, asked: int | None) -> int:
        """Never fewer than it takes for every rank to decide an element, or to come late to a barrier."""
        case = self._case
        by_size = _USUAL_ITERATIONS * _FULL_EFFORT_BYTES // max(case.bytes, _FULL_EFFORT_BYTES)
        wanted = asked or max(1 + _STAGES, by_size)
        if self._barrier:
            return max(wanted, self._group.size)
        return max(wanted, self._checker.iterations_to_cover(self._data, case.count))

    def check_in_stages(self, effort: Effort, memory_grows: Callable[[], bool]) -> Iterator[None]:
        """Pauses after the first call and after each further stage, for the caller to read the memory."""
        rest = self._needed_iterations(effort.iterations) - 1
        self._check(1)
        yield
        for stage in range(_STAGES):
            deadline = time.monotonic() + effort.soak_s / _STAGES
            self._check(rest * (stage + 1) // _STAGES - rest * stage // _STAGES)
            while effort.soak_s and any(self._group.exchange(time.monotonic() < deadline)):
                self._check(min(rest + 1, _USUAL_ITERATIONS))
            yield
        # A library's pools may take more calls than these to fill, and until then they grow as a leak does.
        for _ in range(_FURTHER_STAGES if _STAGES <= rest < _POOLS_FULL_ITERATIONS and not effort.soak_s else 0):
            if not any(self._group.exchange(memory_grows())):
                break
            self._check(rest // _STAGES)
            yield
        if not self._checker.sees_dropped_rank(self._data):
            self._note = "the rounding bound of random data could hide a dropped rank, so exact data was checked too"
            self._data.kind = DATA_KINDS.index("exact")
            self._check(self._needed_iterations(effort.iterations))

    def record(self) -> Record:
        record: Record = {"status": Status.PASS, "wrong": 0, "iterations": self.iterations}
        if self._digest:
            record |= {"digest": f"{self._digest:016x}", "worst_error": self._worst_error}
        if self._note:
            record["reason"] = self._note
        if self._failures:
            record |= {"status": Status.FAIL, "failures": self._failures, "failed": self._failed, **self._first_failure}
        return record


def _outside(whole: Segment, start: int, end: int) -> list[Segment]:
    """The parts of an input that an in-place output, from `start` to `end`, leaves alone."""
    parts = ((0, min(start, whole.length)), (max(end, 0), whole.length))
    return [Segment(first, last - first, whole.source, first) for first, last in parts if first < last]
