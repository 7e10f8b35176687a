"""The inputs and the right results of a case that is not plain, in NumPy."""

from collections.abc import Callable, Iterator
from functools import cache, reduce

import numpy as np

from rankproof.model.case import Case
from rankproof.model.elements import ELEMENTS, Kind
from rankproof.model.recipes import ACTIVE_RANKS, Values, recipe_of

_INDEX_STEP, _STREAM_STEP, _MIXER = 0x9E3779B97F4A7C15, 0xD1B54A32D192ED03, 0xD6E8FEB86659FD93
_FINITE_SPECIALS = 5
_BATCH_TERMS = 2**16  # short inputs are made for many ranks at once, or Python's own time would dominate
Combiner = Callable[[np.ndarray, np.ndarray], np.ndarray]


@cache
def numpy_type(dtype: str) -> np.dtype:
    fields = ELEMENTS[dtype].fields
    if fields[0] not in np.sctypeDict:
        import ml_dtypes  # noqa: F401  it adds bfloat16 and the 8-bit floats to NumPy
    return np.dtype(list(zip("ab", fields, strict=True)), align=True) if len(fields) > 1 else np.dtype(fields[0])


def _locating(is_better: np.ufunc) -> Combiner:
    def combine(left: np.ndarray, right: np.ndarray) -> np.ndarray:
        wins_tie = (left["a"] == right["a"]) & (left["b"] < right["b"])
        result = right.copy()
        np.copyto(result, left, where=is_better(left["a"], right["a"]) | wins_tie)
        return result

    return combine


def _logical(function: np.ufunc) -> Combiner:
    return lambda left, right: function(left, right).astype(left.dtype)


_COMBINERS: dict[str, Combiner] = {
    "sum": np.add,
    "prod": np.multiply,
    "min": np.minimum,
    "max": np.maximum,
    "band": np.bitwise_and,
    "bor": np.bitwise_or,
    "bxor": np.bitwise_xor,
    "land": _logical(np.logical_and),
    "lor": _logical(np.logical_or),
    "lxor": _logical(np.logical_xor),
    "minloc": _locating(np.less),
    "maxloc": _locating(np.greater),
    "user_commutative": np.add,
    "user_noncommutative": lambda left, right: np.where(left & 1, left - right, left + right),
}


class GeneralValues:
    """A value is a function of the seed, the iteration, the rank and the index."""

    def __init__(self, case: Case) -> None:
        self._case, self._element, self._recipe = case, ELEMENTS[case.dtype], recipe_of(case)
        self.type = numpy_type(case.dtype)

    def of(self, seed: int, iteration: int, sources: range, first: int, length: int) -> np.ndarray:
        """One rank's input, or the reduction of several in their order."""
        indices = np.arange(first, first + length, dtype=np.uint64)
        if len(sources) == 1:
            return self._inputs(seed, iteration, np.array([sources[0]], np.uint64), indices)
        with np.errstate(invalid="ignore"):
            batches = (
                self._inputs(seed, iteration, ranks, indices) for ranks in self._terms(iteration, sources, indices)
            )
            return reduce(_COMBINERS[self._case.op], map(self._reduced, batches))

    def _terms(self, iteration: int, sources: range, indices: np.ndarray) -> Iterator[np.ndarray]:
        """The ranks that make the result, in batches with a row for each term."""
        size = self._case.group_size
        if self._recipe.neutral is not None and len(sources) > 2 * ACTIVE_RANKS:
            # Where an active rank is no source, a source whose input is neutral there stands in for it.
            turns = (indices + iteration) % size
            active = (np.arange(size, size + ACTIVE_RANKS, dtype=np.uint64)[:, None] - turns) % size
            first_is_active = (turns + sources.start) % size < ACTIVE_RANKS
            idle = sources.start + ACTIVE_RANKS * first_is_active.astype(np.uint64)
            yield np.where((active >= sources.start) & (active < sources.stop), active, idle)
            return
        step = max(1, _BATCH_TERMS // max(1, len(indices)))
        for start in sources[::step]:
            yield np.arange(start, min(start + step, sources.stop), dtype=np.uint64)[:, None]

    def _reduced(self, rows: np.ndarray) -> np.ndarray:
        """Neighbours are combined, which keeps the order."""
        while len(rows) > 1:
            pairs = _COMBINERS[self._case.op](rows[:-1:2], rows[1::2])
            rows = np.concatenate([pairs, rows[-1:]], dtype=rows.dtype) if len(rows) % 2 else pairs
        result: np.ndarray = rows[0]
        return result

    def _inputs(self, seed: int, iteration: int, ranks: np.ndarray, indices: np.ndarray) -> np.ndarray:
        """`ranks` and `indices` are broadcast against each other."""
        size, neutral = self._case.group_size, self._recipe.neutral
        hashes = indices * _INDEX_STEP + (ranks * _STREAM_STEP + (seed + iteration * size * _STREAM_STEP) % 2**64)
        hashes ^= hashes >> 32
        hashes *= _MIXER
        values = self._from_hashes(hashes, ranks, indices)
        if neutral is not None and size > ACTIVE_RANKS:
            values[(indices + (ranks + iteration)) % size >= ACTIVE_RANKS] = np.array(neutral).astype(self.type)
        return values

    def _from_hashes(self, hashes: np.ndarray, ranks: np.ndarray, indices: np.ndarray) -> np.ndarray:
        element, (values, bits, _) = self._element, self._recipe
        if values == Values.SPECIAL:
            table = _specials(self.type, is_product=self._case.op == "prod")
            chosen: np.ndarray = table[
                (hashes >> 32) % np.where(indices % 2, _FINITE_SPECIALS, len(table)).astype("u8")
            ]
            return chosen
        if values == Values.TRUTHS:
            first = (hashes >> 63) << ((hashes >> 62) & ((ranks > 0) & (bits > 1)))
        elif values == Values.FACTORS:
            first = 2 + (hashes >> 62).view(np.int64)
            first *= 1 - (hashes >> 60).view(np.int64) % 2 * 2 * element.is_signed
        elif element.is_signed:
            first = hashes.view(np.int64) >> (62 if values == Values.TIES else 63 - bits)
        else:
            first = hashes >> (64 - bits)
        if element.kind != Kind.COMPLEX and not self.type.names:
            return np.asarray(first, self.type)
        second = (hashes << 24).view(np.int64) >> (63 - {Values.FACTORS: 1, Values.TIES: 15}.get(values, bits))
        both = np.zeros(hashes.shape, self.type)
        if self.type.names:
            both["a"], both["b"] = first, second
        else:
            both.real, both.imag = first, second
        return both


@cache
def _specials(float_type: np.dtype, *, is_product: bool) -> np.ndarray:
    """The finite ones first. A product of subnormals would round, so it has ones instead."""
    unit = np.ones(1, float_type) if is_product else np.nextafter(np.zeros(1, float_type), np.ones(1, float_type))
    small = np.concatenate([unit, -unit, unit if is_product else unit + unit + unit])
    return np.concatenate([np.array([0.0, -0.0], float_type), small, np.array([np.inf, -np.inf, np.nan], float_type)])
