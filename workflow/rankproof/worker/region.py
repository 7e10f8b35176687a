"""A buffer, or what is left of one, as runs of known values that the checker writes and judges."""

from collections.abc import Callable, Iterable, Iterator
from typing import NamedTuple

from rankproof.backends.base import Binding
from rankproof.model.dtypes import ITEMSIZE
from rankproof.model.layout import Segment
from rankproof.native import abi
from rankproof.native.checker import Checker

# Elements between two signs of life, so that checking a huge buffer is not taken for a hang.
_EXACT_STEP = 2**30
_RANDOM_STEP = 2**26  # over all ranks, since a reference draws the data of each


class Finding(NamedTuple):
    wrong: int
    segment: Segment | None  # that holds the first bad element
    first_bad: int  # from the start of that segment
    digest: int
    worst_error: float


class Region:
    def __init__(
        self, binding: Binding, offset: int, segments: Iterable[Segment], checker: Checker, beat: Callable[[], None]
    ) -> None:
        case = binding.case
        step = _EXACT_STEP if case.data == "exact" else _RANDOM_STEP // case.group_size
        self._checker, self._beat = checker, beat
        self._pieces = [
            (
                segment,
                abi.Span(segment.source, segment.source_start + done, min(step, segment.length - done)),
                binding.memory.view + offset + (segment.start + done) * ITEMSIZE[case.dtype],
            )
            for segment in segments
            for done in range(0, segment.length, step)
        ]

    def spans(self) -> list[tuple[abi.Span, int]]:
        """Each with its address."""
        return [(span, address) for _, span, address in self._pieces]

    def _visit(self) -> Iterator[tuple[Segment, abi.Span, int]]:
        for piece in self._pieces:
            self._beat()
            yield piece

    def fill(self, data: abi.Data) -> None:
        for _, span, address in self._visit():
            self._checker.fill(data, span, address)

    def poison(self, data: abi.Data) -> None:
        for _, span, address in self._visit():
            self._checker.poison(data, span, address)

    def verify(self, data: abi.Data) -> Finding:
        wrong = first_bad = digest = 0
        bad_segment, worst_error = None, 0.0
        for segment, span, address in self._visit():
            verdict = self._checker.verify(data, span, address)
            if verdict.wrong and not wrong:
                bad_segment, first_bad = segment, span.first - segment.source_start + verdict.first_bad
            wrong += verdict.wrong
            digest += verdict.digest
            worst_error = max(worst_error, verdict.worst_error)
        return Finding(wrong, bad_segment, first_bad, digest, worst_error)
