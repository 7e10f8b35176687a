"""Where a case's buffers lie in a rank's memory, and the guard bytes around them."""

from functools import cache
from random import Random

from rankproof.backends.base import ALIGNMENT, Memory
from rankproof.model.case import Case
from rankproof.model.layout import Layout

GUARD_BYTES = ALIGNMENT


def aligned(size_bytes: int) -> int:
    return size_bytes + -size_bytes % ALIGNMENT


def _largest_buffers(case: Case, layout: Layout) -> tuple[int, int]:
    """Elements in the largest input and output of any rank: a gather sends one shard, and a scatter receives one."""
    split, joined = layout.send_counts, layout.recv_counts
    return max(joined) if joined and not split else case.count, max(split) if split and not joined else case.count


@cache
def _guard_patterns(rank: int) -> list[bytes]:
    """No two are alike, or a copy that runs over from one guard into another would change nothing."""
    generator = Random(rank)
    return [generator.randbytes(GUARD_BYTES) for _ in range(4)]


class Arena:
    """Offsets are the same on every rank, as one-sided kernels need; the guards hug what this rank really uses."""

    def __init__(self, case: Case, layout: Layout, rank: int, start: int = 0, skew: int = 0) -> None:
        """It begins at the aligned byte `start`. A separate output lies `skew` elements further off alignment."""
        itemsize = case.itemsize
        lead = GUARD_BYTES + case.offset * itemsize
        if case.in_place:
            self.send_offset = start + lead + layout.send_start * itemsize
            self.recv_offset = start + lead + layout.recv_start * itemsize
            self.size_bytes = aligned(lead + case.bytes + GUARD_BYTES)
        else:
            most_sent, most_received = _largest_buffers(case, layout)
            self.send_offset = start + lead
            self.recv_offset = start + aligned(lead + most_sent * itemsize + GUARD_BYTES) + lead + skew * itemsize
            self.size_bytes = aligned(self.recv_offset + most_received * itemsize + GUARD_BYTES) - start
        buffers = {
            "input": (self.send_offset, layout.send_count * itemsize),
            "output": (self.recv_offset, layout.recv_count * itemsize),
        }
        if case.in_place:  # one lies within the other
            buffers = {"buffer": max(buffers.values(), key=lambda buffer: buffer[1])}
        self.payload_bytes = sum(size for _, size in buffers.values())
        patterns = iter(_guard_patterns(rank))
        self._guards = [
            (place, offset, next(patterns))
            for name, (first, size) in buffers.items()
            for place, offset in (
                (f"before the start of the {name}", first - GUARD_BYTES),
                (f"past the end of the {name}", first + size),
            )
        ]

    def guards(self) -> list[tuple[int, bytes]]:
        """The offset and the bytes of each."""
        return [(offset, pattern) for _, offset, pattern in self._guards]

    def set_guards(self, memory: Memory) -> None:
        for _, offset, pattern in self._guards:
            memory.write(offset, pattern)

    def breach(self, memory: Memory) -> str:
        """What was written outside the buffers, if anything."""
        for place, offset, pattern in self._guards:
            if (found := memory.read(offset, GUARD_BYTES)) != pattern:
                changed = sum(now != before for now, before in zip(found, pattern, strict=True))
                return f"a write {place} changed {changed} of the {GUARD_BYTES} guard bytes"
        if stray := memory.stray_elements():
            return gaps_changed(stray)
        return ""


def gaps_changed(count: int) -> str:
    return f"a write between the strided elements changed {count} of the gaps"
