"""The buffers of one call: writing them before it, and judging them after it."""

import time
from abc import ABC, abstractmethod
from collections.abc import Callable, Sequence
from functools import partial
from typing import NamedTuple

from rankproof.backends.base import Binding, Operation
from rankproof.model.layout import Segment
from rankproof.model.records import Record
from rankproof.native import abi
from rankproof.native.checker import Checker
from rankproof.worker.arena import Arena
from rankproof.worker.diagnosis import Diagnosis
from rankproof.worker.region import Finding, Region

Damage = dict[str, Callable[[], Record]]  # by place, a way to describe its failure, which is slow


class Examiner(NamedTuple):
    """What all trials of a rank share."""

    checker: Checker  # the host's
    seed: int
    threads: int
    beat: Callable[[], None]  # a sign of life
    alarm: Callable[[str, Record], None] = lambda case_id, failure: None  # told at once of each new cause


class Slot(ABC):
    """Calls that have nothing between them each have their own slot, so that all can be judged afterwards."""

    def __init__(self, binding: Binding, operation: Operation, condition: str) -> None:
        self.memory, self.operation, self.condition = binding.memory, operation, condition
        self.filling_s = 0.0  # how long it last took to write the input
        self.note = ""  # on what the library did where no result is the only right one

    @abstractmethod
    def prepare(self, data: abi.Data) -> None:
        """New inputs, and outputs in which every element is wrong."""

    @abstractmethod
    def judge(self, data: abi.Data) -> tuple[Finding, Damage]:
        """What was found in the output, and each place that is wrong."""


class PlainSlot(Slot):
    """One that the native checker writes and judges."""

    def __init__(
        self, binding: Binding, arena: Arena, operation: Operation, rank: int, examiner: Examiner, condition: str = ""
    ) -> None:
        super().__init__(binding, operation, condition)
        self.arena, self._diagnosis = arena, Diagnosis(binding, rank, examiner.checker)
        layout = binding.layout

        def region(offset: int, *segments: Segment) -> Region:
            return Region(binding, offset, segments, binding.memory.checker or examiner.checker, examiner.beat)

        sent = Segment(0, layout.send_count, rank, 0)
        self.input = self.kept_input = region(binding.send_offset, sent)
        self.output = region(binding.recv_offset, *layout.segments)
        if operation.input_undefined:
            self.kept_input = region(binding.send_offset)
        elif binding.case.in_place and layout.recv_count:
            start = layout.recv_start - layout.send_start
            self.kept_input = region(binding.send_offset, *_outside(sent, start, start + layout.recv_count))
        arena.set_guards(self.memory)

    def prepare(self, data: abi.Data) -> None:
        self.output.poison(data)  # first, since in place the input overwrites some of it
        started = time.perf_counter()
        self.input.fill(data)
        self.filling_s = time.perf_counter() - started

    def judge(self, data: abi.Data) -> tuple[Finding, Damage]:
        output, kept = self.output.verify(data), self.kept_input.verify(data)
        damage: Damage = {}
        if output.wrong:
            damage["output"] = partial(self._diagnosis.of_output, data, output)
        if breach := self.arena.breach(self.memory):
            damage["guards"] = lambda: {"cause": "out-of-bounds write", "reason": breach}
            self.arena.set_guards(self.memory)
        if kept.wrong:
            damage["input"] = partial(self._diagnosis.of_input, data, kept)
        return output, damage


def as_one_operation(slots: Sequence[Slot]) -> Operation:
    first, *others = (slot.operation for slot in slots)
    return first.followed_by(others) if others else first


def _outside(whole: Segment, start: int, end: int) -> list[Segment]:
    """The parts of an input that an in-place output, from `start` to `end`, leaves alone."""
    parts = ((0, min(start, whole.length)), (max(end, 0), whole.length))
    return [Segment(first, last - first, whole.source, first) for first, last in parts if first < last]
