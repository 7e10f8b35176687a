"""Where a case's buffers lie in a rank's memory, and the guard bytes around them."""

from random import Random

from rankproof.backends.base import ALIGNMENT, Memory, World
from rankproof.model.case import Case
from rankproof.model.dtypes import ITEMSIZE
from rankproof.model.layout import Layout

GUARD_BYTES = ALIGNMENT


def _aligned(size_bytes: int) -> int:
    return size_bytes + -size_bytes % ALIGNMENT


class Arena:
    """Offsets are the same on every rank, as one-sided kernels need; the guards hug what this rank really uses."""

    def __init__(self, case: Case, layout: Layout, group: World) -> None:
        itemsize = ITEMSIZE[case.dtype]
        lead = GUARD_BYTES + case.offset * itemsize
        if case.in_place:
            self.send_offset = lead + layout.send_start * itemsize
            self.recv_offset = lead + layout.recv_start * itemsize
            self.size_bytes = _aligned(lead + case.bytes + GUARD_BYTES)
            buffers = {"buffer": (lead, case.bytes)}
        else:
            used = (layout.send_count * itemsize, layout.recv_count * itemsize)
            most_sent, most_received = map(max, zip(*group.exchange(used), strict=True))
            self.send_offset = lead
            self.recv_offset = _aligned(lead + most_sent + GUARD_BYTES) + lead
            self.size_bytes = _aligned(self.recv_offset + most_received + GUARD_BYTES)
            buffers = {"input": (self.send_offset, used[0]), "output": (self.recv_offset, used[1])}
        self.payload_bytes = sum(size for _, size in buffers.values())
        # No two guards are alike, or a copy that runs over from one into another would change nothing.
        generator = Random(group.rank)
        self._guards = [
            (place, offset, generator.randbytes(GUARD_BYTES))
            for name, (start, size) in buffers.items()
            for place, offset in (
                (f"before the start of the {name}", start - GUARD_BYTES),
                (f"past the end of the {name}", start + size),
            )
        ]

    def set_guards(self, memory: Memory) -> None:
        for _, offset, pattern in self._guards:
            memory.write(offset, pattern)

    def broken_guard(self, memory: Memory) -> str | None:
        """Where a guard was overwritten."""
        for place, offset, pattern in self._guards:
            if memory.read(offset, GUARD_BYTES) != pattern:
                return place
        return None
