"""A collective library in numpy, which shares nothing with the checker."""

from functools import cache

import ml_dtypes
import numpy as np

from rankproof.model.calls.dtypes import ITEMSIZE, is_float
from rankproof.native.checker import Checker, Span, make_data
from rankproof.programs.recipes import iterations_to_cover, make_recipe
from rankproof.toolchain.build import build

MOST_RANKS = 16384
REDUCED = -1  # in place of a rank: the reduction of all
COMBINE = {"sum": np.add, "avg": np.add, "prod": np.multiply, "min": np.minimum, "max": np.maximum}


@cache
def checker():
    return Checker(build("check"))


def cover(dtype, op, ranks, count, kind="exact"):
    recipe = make_recipe(dtype, op, ranks, kind)
    return iterations_to_cover(recipe.turns, recipe.stride, count)


def decode(bits, dtype):
    return bits.view(ml_dtypes.bfloat16).astype(np.float32) if dtype == "bfloat16" else bits.view(dtype)


def encode(values, dtype):
    """The bits of the nearest values in a float dtype, or of the wrapped ones in an integer dtype."""
    return values.astype(dtype).view(f"u{ITEMSIZE[dtype]}")


def rounded(values, dtype):
    return decode(encode(values, dtype), dtype)


class World:
    """One iteration's data, over `count` elements from index `first`."""

    def __init__(self, dtype, op, ranks, count, first=0, kind="exact", **settings):
        self.dtype, self.op, self.ranks, self.count, self.first = dtype, op, ranks, count, first
        self.recipe = make_recipe(dtype, op, ranks, kind)
        self.data = make_data(self.recipe, **settings)

    def span(self, source):
        return (
            Span(0, self.ranks, self.first, self.count)
            if source == REDUCED
            else Span(source, 0, self.first, self.count)
        )

    def bits(self, source=REDUCED, poison=False):
        bits = np.empty(self.count, f"u{ITEMSIZE[self.dtype]}")
        write = checker().poison if poison else checker().fill
        write(self.data, self.span(source), bits.ctypes.data)
        return bits

    def inputs(self):
        bits = np.empty((self.ranks, self.count), f"u{ITEMSIZE[self.dtype]}")
        fill, span, address = checker().fill, self.span(0), bits.ctypes.data
        for rank in range(self.ranks):
            span.rank = rank
            fill(self.data, span, address + rank * bits.strides[0])
        return decode(bits, self.dtype)

    def verify(self, bits, source=REDUCED):
        bits = np.ascontiguousarray(bits)
        return checker().verify(self.data, self.span(source), bits.ctypes.data)

    def reduce(self, rows, precision=None, tree=True, scale_first=False, watch=lambda partial: None):
        """The bits that a library gets from these rows, rounding every step to `precision`."""
        precision = precision or self.dtype
        combine = COMBINE[self.op]
        rows = rounded(rows, precision)
        if scale_first:
            rows = rounded(rows * rounded(np.array([1 / self.ranks]), precision), precision)
        if not tree and precision != "bfloat16":  # NumPy's own types round each step of a chain by themselves
            return self.finish(combine.accumulate(rows, dtype=rows.dtype)[-1], divide=not scale_first)
        rows = rows.copy()
        while len(rows) > 1:
            watch(rows)
            pairs = len(rows) // 2 if tree else 1
            rows[:pairs] = rounded(combine(rows[:pairs], rows[-pairs:]), precision)
            rows = rows[:-pairs]
        return self.finish(rows[0], divide=not scale_first)

    def finish(self, total, divide=True):
        if self.op == "avg" and divide:
            if is_float(self.dtype):
                total = total / self.ranks
            else:
                total = total.astype(np.int64)
                total = np.sign(total) * (np.abs(total) // self.ranks)
        return encode(total, self.dtype)
