"""Saying where a wrong buffer first goes wrong, and what the wrong data looks like."""

from collections.abc import Iterator, Sequence
from itertools import count

import numpy as np

from rankproof.backends.base import Binding, average
from rankproof.model.dtypes import DATA_KINDS, DTYPE_TABLE, ITEMSIZE, is_float
from rankproof.model.layout import REDUCED, starts
from rankproof.model.records import Record
from rankproof.native import abi
from rankproof.native.checker import Checker
from rankproof.worker.region import Finding
from rankproof.worker.values import combine, decode

_WINDOW = 32  # elements compared with each explanation
_SHIFTS = (1, -1, 2, -2, 4, -4)
_MOST_DRAWS = 2**20  # in looking for another shard of a random reduction, each of which draws the data of every rank

Explanation = tuple[str, str]  # the cause, and what the data looks like


class Diagnosis:
    def __init__(self, binding: Binding, rank: int, checker: Checker) -> None:
        self._binding, self._rank, self._checker = binding, rank, checker

    def of_input(self, data: abi.Data, found: Finding) -> Record:
        damage = _Damage(self._binding, self._checker, data, found, self._binding.send_offset)
        return damage.facts | {"cause": "input changed", "reason": f"its input was changed: {damage.summary}"}

    def of_output(self, data: abi.Data, found: Finding) -> Record:
        damage = _Damage(self._binding, self._checker, data, found, self._binding.recv_offset)
        with np.errstate(all="ignore"):
            cause, looks_like = next(damage.explanations(), ("wrong values", ""))
        facts, reason, members = damage.facts, damage.summary, self._binding.case.members
        if damage.source != REDUCED:
            facts["shard"] = members[damage.source]
            reason += f", in the data from rank {facts['shard']}"
        elif self._binding.layout.send_counts:
            facts["shard"] = members[self._rank]
        reason += f"; looks like {looks_like}" if looks_like else ""
        return facts | {"cause": cause, "looks_like": looks_like, "reason": reason}


class _Damage:
    """The few elements from the first bad one on."""

    def __init__(self, binding: Binding, checker: Checker, data: abi.Data, found: Finding, offset: int) -> None:
        assert found.segment
        self._case, self._layout, self._checker, self._data = binding.case, binding.layout, checker, data
        self._segment, self._found = found.segment, found
        self.source, self._first = found.segment.source, found.segment.source_start + found.first_bad
        self._count = min(_WINDOW, found.wrong, found.segment.length - found.first_bad)
        self._earlier = abi.Data.from_buffer_copy(data)
        self._earlier.iteration -= 1
        dtype, index = self._case.dtype, found.segment.start + found.first_bad
        self._actual = binding.memory.read(offset + index * ITEMSIZE[dtype], self._count * ITEMSIZE[dtype])
        self._copy = np.frombuffer(self._actual, np.uint8).copy()  # aligned for the checker
        self._address = self._copy.ctypes.data
        self._expected = self._values(data, [self.source])
        expected, actual = (str(decode(raw, dtype)[0]) for raw in (self._expected, self._actual))
        self.facts: Record = {"wrong": found.wrong, "first_bad_index": index, "expected": expected, "actual": actual}
        self.summary = f"{found.wrong} wrong, the first at index {index}: {actual} where {expected} belongs"

    def _values(self, data: abi.Data, sources: Sequence[int]) -> bytes:
        """Those of each source in turn."""
        size_bytes = len(self._actual)
        room = np.empty(len(sources) * size_bytes, np.uint8)
        for source, address in zip(sources, count(room.ctypes.data, size_bytes)):
            self._checker.fill(data, abi.Span(source, self._first, self._count), address)
        return room.tobytes()

    def _would_pass_as(self, source: int, first: int, data: abi.Data | None = None) -> bool:
        span = abi.Span(source, first, self._count)
        return first >= 0 and not self._checker.verify(data or self._data, span, self._address).wrong

    def explanations(self) -> Iterator[Explanation]:
        """Each that gives exactly the elements found, the likeliest first."""
        difference = int.from_bytes(self._actual) ^ int.from_bytes(self._expected)
        flipped = [("flipped bit", "one flipped bit")] if difference.bit_count() == 1 == self._found.wrong else []
        if difference.bit_count() == 8 * len(self._actual):
            yield "never written", "never written"
        if self._segment.length > 1:  # the other faults would have spoilt its neighbours too
            yield from flipped
        if self._would_pass_as(self.source, self._first, self._earlier):
            yield "stale data", "stale data, from the iteration before"
        yield from self._misplacements()
        if self.source == REDUCED and self._case.group_size > 1:
            yield from self._miscounts()
        for source, rank in enumerate(self._case.members):
            if self._would_pass_as(source, self._first):
                unreduced = ("not reduced", f"the input of rank {rank}, not reduced")
                yield unreduced if self.source == REDUCED else _foreign(rank)
        yield from flipped
        if not any(self._actual):
            yield "zeros", "zeros"

    def _misplacements(self) -> Iterator[Explanation]:
        members, first_bad = self._case.members, self._found.first_bad
        for other in self._layout.segments:
            if other != self._segment and self._would_pass_as(other.source, other.source_start + first_bad):
                yield _foreign(members[other.source])
        shards = list(zip(members, starts(self._layout.send_counts), strict=False))
        if self.source == REDUCED and DATA_KINDS[self._data.kind] == "random" and len(shards) ** 2 > _MOST_DRAWS:
            shards.sort(key=lambda shard: abs(shard[1] - self._segment.source_start))
            del shards[_MOST_DRAWS // len(shards) :]
        for rank, start in shards:
            if self._would_pass_as(self.source, start + first_bad):
                yield "another rank's data", f"another rank's data (the shard meant for rank {rank})"
        for shift in _SHIFTS:
            if self._would_pass_as(self.source, self._first - shift):
                yield "shifted data", f"data shifted by {shift}"

    def _miscounts(self) -> Iterator[Explanation]:
        """A reduction that left one rank out, took it twice, or took its input too early."""
        dtype, op, members = self._case.dtype, self._case.op, self._case.members
        inputs, old_inputs = (
            decode(self._values(data, range(len(members))), dtype)
            .reshape(len(members), -1)
            .astype(np.float64 if is_float(dtype) else np.int64)
            for data in (self._data, self._earlier)
        )
        found = decode(self._actual, dtype)
        rounding = 2.0 ** (ITEMSIZE[dtype] - DTYPE_TABLE[dtype].digits)  # a wider type is allowed more roundings
        # An explanation must fit much better than the right answer does, or any small error would fit it.
        closeness = np.abs(found - decode(self._expected, dtype)).max() / 4

        def fit(results: np.ndarray) -> np.ndarray:
            if op == "avg":
                average(results, len(members))
            if is_float(dtype):
                is_near = np.abs(results - found) <= np.minimum(rounding * np.abs(results), closeness)
            else:
                is_near = results.astype(found.dtype) == found
            return np.asarray(is_near.all(axis=1))

        join = combine(op)
        others = _without_each(inputs, join)
        faults = [
            ("a rank dropped", "a result without rank {}", others.copy()),
            ("a rank counted twice", "a result with rank {} counted twice", join(join.reduce(inputs), inputs)),
            ("stale data", "a result with stale input from rank {}", join(others, old_inputs)),
        ]
        for place, fault in np.argwhere(np.transpose([fit(results) for *_, results in faults])):
            cause, looks_like, _ = faults[fault]
            yield cause, looks_like.format(members[place])


def _without_each(rows: np.ndarray, join: np.ufunc) -> np.ndarray:
    """Row r is the reduction of all rows but r."""
    before, after = join.accumulate(rows), join.accumulate(rows[::-1])[::-1]
    return np.concatenate([after[1:2], join(before[:-2], after[2:]), before[-2:-1]])


def _foreign(rank: int) -> Explanation:
    return "another rank's data", f"another rank's data (rank {rank})"
