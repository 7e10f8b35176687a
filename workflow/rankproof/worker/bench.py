"""Giving a case memory on one rank, and binding calls in it."""

from collections.abc import Iterator
from contextlib import contextmanager

from rankproof.backends.base import ALIGNMENT, Binding, Communicator, Memory, World
from rankproof.model.case import Case
from rankproof.model.conditions import CONDITIONS
from rankproof.model.launch import Fault
from rankproof.model.layout import layout_of
from rankproof.native.kernels import KernelMemoryError, UnsupportedError
from rankproof.worker.arena import Arena
from rankproof.worker.faults import Saboteur
from rankproof.worker.general_slot import GeneralArena, GeneralSlot, general_arena
from rankproof.worker.progress import Progress
from rankproof.worker.slot import Examiner, PlainSlot, Slot
from rankproof.worker.watched import WatchedOperation

_RESERVED_BYTES = 64 * 1024  # too little to show in the memory account


class NoRoomError(Exception):
    """The library refused an allocation, on all ranks alike."""


class Bench:
    def __init__(
        self,
        case: Case,
        group: World,
        communicator: Communicator,
        examiner: Examiner,
        progress: Progress,
        fault: Fault | None,
    ) -> None:
        self.case, self.group, self.layout = case, group, layout_of(case, group.rank)
        self.arena = self._arena()
        self._communicator, self._examiner, self._progress = communicator, examiner, progress
        self._reserved: Memory | None = None
        applies = fault and case.is_plain and fault.applies_to(case.bytes)
        self._saboteur = Saboteur(fault, case.members[group.rank], progress) if fault and applies else None

    def _arena(self, start: int = 0, skew: int = 0) -> Arena | GeneralArena:
        if self.case.is_plain:
            return Arena(self.case, self.layout, self.group.rank, start, skew)
        return general_arena(self.case, self.layout, self.group.rank, start, skew)

    def slots_within(self, size_bytes: int, most: int) -> int:
        """How many fit, and at least one."""
        return max(1, min(most, size_bytes // self.arena.size_bytes))

    def bytes_for(self, slots: int) -> int:
        return slots * self.arena.size_bytes + ALIGNMENT  # with room for a skewed output

    @contextmanager
    def reserving(self, slots: int) -> Iterator[None]:
        """Meanwhile a small case keeps one memory for all its calls, since allocating makes the ranks meet."""
        if self.bytes_for(slots) > _RESERVED_BYTES:
            yield
            return
        with self.memory(slots) as memory:
            self._reserved = memory
            yield
            self._reserved = None

    @contextmanager
    def memory(self, slots: int, *, shift: int = 0, for_case: Case | None = None) -> Iterator[Memory]:
        """All ranks enter and leave this together. A device library allows only one at a time.

        Let go of its slots before leaving: in torch they hold tensors, which keep the memory from being freed.
        """
        if self._reserved:
            yield self._reserved
            return
        self._progress.waiting("allocation")
        try:
            memory = self._communicator.allocate(for_case or self.case, shift + self.bytes_for(slots))
        except (KernelMemoryError, UnsupportedError) as error:
            raise NoRoomError(error) from error
        # Releasing is collective, so after any other error, which the other ranks may not have, it would hang.
        try:
            yield memory
        except UnsupportedError:
            self._release(memory)
            raise
        self._release(memory)

    def _release(self, memory: Memory) -> None:
        self._progress.waiting("freeing")
        memory.release()

    def relatives(self) -> dict[str, Communicator]:
        if self.case.communicator != Case.communicator or self.case.topology:  # the case names its communicator
            return {}
        self._progress.waiting("copying a communicator")
        return self._communicator.relatives()

    def slots(self, memory: Memory, count: int, condition: str, shift: int = 0) -> list[Slot]:
        return [self.slot(memory, condition, start=shift + place * self.arena.size_bytes) for place in range(count)]

    def slot(
        self, memory: Memory, condition: str = "", *, start: int = 0, skew: int = 0, on: Communicator | None = None
    ) -> Slot:
        """`start` and `skew` are the arena's."""
        case, rank = self.case, self.group.rank
        arena = self._arena(start, skew) if start or skew else self.arena
        binding = Binding(case, self.layout, memory, arena.send_offset, arena.recv_offset)
        name = f"{case.collective} {CONDITIONS[condition]}" if condition else case.collective
        watched = WatchedOperation((on or self._communicator).bind(binding), name, self._progress)
        operation = self._saboteur.around(watched, binding, condition) if self._saboteur else watched
        if isinstance(arena, GeneralArena):
            return GeneralSlot(binding, arena, operation, rank, condition)
        return PlainSlot(binding, arena, operation, rank, self._examiner, condition)
