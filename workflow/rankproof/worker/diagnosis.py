"""Saying where a wrong buffer first goes wrong, and what the wrong data looks like."""

import ctypes
from collections.abc import Iterator

import numpy as np

from rankproof.backends.base import Binding
from rankproof.model.dtypes import ITEMSIZE, is_float
from rankproof.model.layout import REDUCED, Segment, starts
from rankproof.model.records import Record
from rankproof.native import abi
from rankproof.native.checker import Checker
from rankproof.worker.values import decode

_WINDOW = 32  # elements compared with each explanation
_SHIFTS = (1, -1, 2, -2, 4, -4)

Wrong = list[tuple[Segment, abi.Verdict]]


class Diagnosis:
    def __init__(self, binding: Binding, checker: Checker) -> None:
        self._binding, self._case, self._checker = binding, binding.case, checker
        self._itemsize = ITEMSIZE[binding.case.dtype]

    def of_input(self, data: abi.Data, wrong: Wrong) -> Record:
        facts, _ = self._locate(data, wrong, self._binding.send_offset)
        return facts | {"cause": "input changed", "reason": f"its input was changed: {_describe(facts)}"}

    def of_output(self, data: abi.Data, wrong: Wrong) -> Record:
        facts, actual = self._locate(data, wrong, self._binding.recv_offset)
        segment, verdict = wrong[0]
        with np.errstate(all="ignore"):
            cause, looks_like = next(self._explanations(data, segment, verdict, actual), ("wrong values", ""))
        reason = _describe(facts)
        if segment.source != REDUCED:
            facts["shard"] = self._case.members[segment.source]
            reason += f", in the data from rank {facts['shard']}"
        elif self._binding.layout.send_counts:
            facts["shard"] = self._case.members[self._own_shard(segment)]
        reason += f"; looks like {looks_like}" if looks_like else ""
        return facts | {"cause": cause, "looks_like": looks_like, "reason": reason}

    def _own_shard(self, segment: Segment) -> int:
        counts = self._binding.layout.send_counts
        return list(zip(starts(counts), counts, strict=True)).index((segment.source_start, segment.length))

    def _locate(self, data: abi.Data, wrong: Wrong, offset: int) -> tuple[Record, bytes]:
        segment, verdict = wrong[0]
        index = segment.start + verdict.first_bad
        count = min(_WINDOW, verdict.wrong)
        actual = self._binding.memory.read(offset + index * self._itemsize, count * self._itemsize)
        expected = self._values(data, segment.source, segment.source_start + verdict.first_bad, 1)
        return {
            "wrong": sum(verdict.wrong for _, verdict in wrong),
            "first_bad_index": index,
            "expected": str(decode(expected, self._case.dtype)[0]),
            "actual": str(decode(actual, self._case.dtype)[0]),
        }, actual

    def _values(self, data: abi.Data, source: int, first: int, count: int) -> bytes:
        buffer = ctypes.create_string_buffer(count * self._itemsize)
        self._checker.fill(data, abi.Span(source, first, count), ctypes.addressof(buffer))
        return buffer.raw

    def _explanations(
        self, data: abi.Data, segment: Segment, verdict: abi.Verdict, actual: bytes
    ) -> Iterator[tuple[str, str]]:
        """Each (cause, description) that gives exactly the bytes found, the likeliest first."""
        count, first = len(actual) // self._itemsize, segment.source_start + verdict.first_bad
        members = self._case.members
        expected = self._values(data, segment.source, first, count)
        if actual == bytes(byte ^ 0xFF for byte in expected):
            yield "never written", "never written"
        one_bit = (int.from_bytes(actual) ^ int.from_bytes(expected)).bit_count() == 1 == verdict.wrong
        if one_bit and segment.length > 1:
            yield "flipped bit", "one flipped bit"
        earlier = abi.Data.from_buffer_copy(data)
        earlier.iteration -= 1
        if actual == self._values(earlier, segment.source, first, count):
            yield "stale data", "stale data, from the iteration before"
        for other in self._binding.layout.segments:
            if other != segment and actual == self._values(
                data, other.source, other.source_start + verdict.first_bad, count
            ):
                yield "another rank's data", f"another rank's data (rank {members[other.source]})"
        for start in starts(self._binding.layout.send_counts):
            if actual == self._values(data, segment.source, start + verdict.first_bad, count):
                yield "another rank's data", "another rank's shard"
        for shift in _SHIFTS:
            if first >= shift and actual == self._values(data, segment.source, first - shift, count):
                yield "shifted data", f"data shifted by {shift}"
        inputs = [self._values(data, rank, first, count) for rank in range(len(members))]
        if segment.source == REDUCED:
            yield from self._miscounts(actual, expected, inputs)
        for rank, values in zip(members, inputs, strict=True):
            if actual == values and segment.source == REDUCED:
                yield "not reduced", f"the input of rank {rank}, not reduced"
            elif actual == values:
                yield "another rank's data", f"another rank's data (rank {rank})"
        if one_bit:
            yield "flipped bit", "one flipped bit"
        if not any(actual):
            yield "zeros", "zeros"

    def _miscounts(self, actual: bytes, expected: bytes, inputs: list[bytes]) -> Iterator[tuple[str, str]]:
        """A reduction that left one rank out, or took it twice."""
        dtype, op = self._case.dtype, self._case.op
        wide = np.float64 if is_float(dtype) else np.int64
        found, table = decode(actual, dtype), np.array([decode(values, dtype) for values in inputs]).astype(wide)
        combine = {"prod": np.prod, "min": np.min, "max": np.max}.get(op, np.sum)
        rounding = 2.0 ** -{"bfloat16": 6, "float16": 9, "float32": 20}.get(dtype, 48)
        # An explanation must fit much better than the right answer does, or any small error would fit it.
        tolerance = np.minimum(rounding * np.abs(table).sum(axis=0), np.abs(found - decode(expected, dtype)).max() / 4)

        def gives(rows: np.ndarray) -> bool:
            result = combine(rows, axis=0)
            if op == "avg":
                result = result / len(table) if is_float(dtype) else np.sign(result) * (np.abs(result) // len(table))
            if is_float(dtype):
                return bool((np.abs(result - found) <= tolerance).all())
            return bool((result.astype(found.dtype) == found).all())

        for place, rank in enumerate(self._case.members if len(table) > 1 else ()):
            if gives(np.delete(table, place, axis=0)):
                yield "a rank dropped", f"a result without rank {rank}"
            if gives(np.vstack([table, table[place]])):
                yield "a rank counted twice", f"a result with rank {rank} counted twice"


def _describe(facts: Record) -> str:
    return (
        f"{facts['wrong']} wrong, the first at index {facts['first_bad_index']}: "
        f"{facts['actual']} for {facts['expected']}"
    )
