"""The checked iterations of one case on one rank."""

import time
from collections.abc import Iterator

from rankproof.backends.base import Binding, Operation, World
from rankproof.model.dtypes import ITEMSIZE
from rankproof.model.launch import Effort
from rankproof.model.layout import Segment
from rankproof.model.records import Record
from rankproof.model.status import Status
from rankproof.native import abi
from rankproof.native.checker import Checker, make_data
from rankproof.worker.arena import Arena
from rankproof.worker.barrier import BarrierCheck
from rankproof.worker.diagnosis import Diagnosis

CHECKED_ITERATIONS = 20
_FULL_EFFORT_BYTES = 16 * 1024**2
_FEWEST_ITERATIONS = 3
_STAGES = 3
_LISTED_FAILURES = 100
_MASK = 2**64 - 1

Piece = tuple[Segment, abi.Span, int]  # with its byte offset in the memory


class Trial:
    input_undefined = False

    def __init__(
        self,
        binding: Binding,
        arena: Arena,
        operation: Operation,
        group: World,
        checker: Checker,
        seed: int,
        threads: int,
    ) -> None:
        case = self._case = binding.case
        self._memory, self._arena, self._operation, self._group = binding.memory, arena, operation, group
        self._host_checker, self._checker = checker, binding.memory.checker or checker
        self._data = make_data(case.dtype, case.op, group.size, kind=case.data, seed=seed, threads=max(1, threads))
        self._barrier = BarrierCheck(operation, group, case.members) if case.collective == "barrier" else None
        self._diagnosis = Diagnosis(binding, checker)

        def pieces(segments: list[Segment], offset: int) -> list[Piece]:
            return [
                (
                    part,
                    abi.Span(part.source, part.source_start, part.length),
                    offset + part.start * ITEMSIZE[case.dtype],
                )
                for part in segments
                if part.length
            ]

        layout = binding.layout
        whole_input = Segment(0, layout.send_count, group.rank, 0)
        self._inputs = pieces([whole_input], binding.send_offset)
        self._outputs = pieces(list(layout.segments), binding.recv_offset)
        self._kept_inputs = self._inputs
        if case.in_place and layout.recv_count:
            start = layout.recv_start - layout.send_start
            self._kept_inputs = pieces(_outside(whole_input, start, start + layout.recv_count), binding.send_offset)

        self.iterations = self._failures = self._digest = 0
        self._worst_error = 0.0
        self._failed: list[int] = []
        self._first_failure: Record = {}
        self._note = ""

    def blind_spot(self) -> str:
        """Why no data could show a dropped rank, if so."""
        return "" if self._sees_dropped_rank(0) else f"rounding in {self._case.dtype} could hide a dropped rank"

    def _sees_dropped_rank(self, kind: int) -> bool:
        data = abi.Data.from_buffer_copy(self._data)
        data.kind = kind
        return not self._case.op or self._host_checker.sees_dropped_rank(data)

    def rewrite_input(self) -> None:
        """New values, as a real program would send: unchanged ones stay in the readers' caches."""
        self._data.iteration += 1
        for _, span, offset in self._inputs:
            self._checker.fill(self._data, span, self._memory.view + offset)
        self._memory.publish()

    def prepare(self) -> None:
        # Outputs first: in place, the input overwrites some of the poison.
        self._data.iteration += 1
        for _, span, offset in self._outputs:
            self._checker.poison(self._data, span, self._memory.view + offset)
        self._arena.set_guards(self._memory)
        self._data.iteration -= 1
        self.rewrite_input()

    def judge(self) -> None:
        """Check what the call left, and count the iteration."""
        self._memory.retrieve()
        self._count(self._first_fault())

    def _count(self, failure: Record | None) -> None:
        if failure:
            self._failures += 1
            self._first_failure = self._first_failure or failure
            self._failed += [self.iterations] * (len(self._failed) < _LISTED_FAILURES)
        self.iterations += 1

    def _first_fault(self) -> Record | None:
        if wrong := self._wrong_pieces(self._outputs):
            return self._first_failure or self._diagnosis.of_output(self._data, wrong)
        if place := self._arena.broken_guard(self._memory):
            return {"cause": "out-of-bounds write", "reason": f"bytes {place} were overwritten"}
        if stray := self._memory.stray_elements():
            return {
                "cause": "out-of-bounds write",
                "reason": f"{stray} elements in the gaps of the stride were changed",
            }
        if not self.input_undefined and (wrong := self._wrong_pieces(self._kept_inputs)):
            return self._diagnosis.of_input(self._data, wrong)
        return None

    def _wrong_pieces(self, pieces: list[Piece]) -> list[tuple[Segment, abi.Verdict]]:
        wrong = []
        for segment, span, offset in pieces:
            verdict = self._checker.verify(self._data, span, self._memory.view + offset)
            if verdict.digest:
                self._digest = (self._digest * 0x9E3779B97F4A7C15 + verdict.digest) & _MASK
            if verdict.wrong:
                wrong.append((segment, verdict))
            else:
                self._worst_error = max(self._worst_error, verdict.worst_error)
        return wrong

    def _check(self, iterations: int) -> None:
        for _ in range(iterations):
            if self._barrier:
                self._count(self._barrier.run(self.iterations))
            else:
                self.prepare()
                self._operation.run()
                self.judge()

    def _needed_iterations(self) -> int:
        case = self._case
        by_size = max(
            _FEWEST_ITERATIONS, CHECKED_ITERATIONS * _FULL_EFFORT_BYTES // max(case.bytes, _FULL_EFFORT_BYTES)
        )
        if self._barrier:
            return max(by_size, self._group.size)
        if case.op and case.count:
            return max(by_size, self._host_checker.iterations_to_cover(self._data, case.count))
        return by_size

    def check_in_stages(self, effort: Effort) -> Iterator[None]:
        """Pauses after the first call and after each further stage, for the caller to read the memory."""
        rest = max(self._needed_iterations(), effort.iterations or 0) - 1
        self._check(1)
        yield
        for stage in range(_STAGES):
            self._check(rest * (stage + 1) // _STAGES - rest * stage // _STAGES)
            deadline = time.monotonic() + effort.soak_s / _STAGES
            while effort.soak_s and any(self._group.exchange(time.monotonic() < deadline)):
                self._check(min(rest, CHECKED_ITERATIONS))
            yield
        if not self._sees_dropped_rank(kind := self._data.kind):
            self._note = "the rounding bound of random data could hide a dropped rank, so exact data was checked too"
            self._data.kind = 0
            self._check(self._needed_iterations())
            self._data.kind = kind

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
