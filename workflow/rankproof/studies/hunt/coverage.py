"""What a hunt counts of the cases that passed, so that "nothing found" says what was tried."""

from collections.abc import Iterator
from typing import Any

from rankproof.model.case import Case
from rankproof.model.collectives import EVERY_COLLECTIVE

_ALWAYS = ("collective", "ranks", "form", "communicator", "pacing")
_WITH_DATA = ("dtype", "data", "in_place", "send_type", "recv_type", "strided")
_IF_GIVEN = ("op", "topology", "shares")
COUNTED_AXES = (*_ALWAYS, *_WITH_DATA, *_IF_GIVEN, "displacements", "bytes", "algorithm")


def covered_values(case: Case) -> Iterator[tuple[str, Any]]:
    """A size counts under the next power of four."""
    axes = vars(case)
    yield from ((axis, axes[axis]) for axis in _ALWAYS)
    yield from ((axis, axes[axis]) for axis in _IF_GIVEN if axes[axis])
    if case.collective != "barrier":
        yield from ((axis, axes[axis]) for axis in _WITH_DATA)
        yield "bytes", 4 ** (((case.bytes - 1).bit_length() + 1) // 2) if case.bytes else 0
    if EVERY_COLLECTIVE[case.collective].uneven and not case.op:
        yield "displacements", case.displacements
    if case.algorithm != "auto":
        yield "algorithm", f"{case.collective} {case.algorithm}"
