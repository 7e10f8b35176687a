"""A collective library in numpy, which shares nothing with the checker."""

from functools import cache

import numpy as np

from rankproof.model.dtypes import ITEMSIZE, is_float
from rankproof.model.layout import REDUCED
from rankproof.native.abi import Span
from rankproof.native.checker import Checker, make_data
from rankproof.toolchain.build import build

MOST_RANKS = 16384
COMBINE = {"sum": np.add, "avg": np.add, "prod": np.multiply, "min": np.minimum, "max": np.maximum}


@cache
def checker():
    return Checker(build("check"))


def decode(bits, dtype):
    return (bits.astype(np.uint32) << 16).view(np.float32) if dtype == "bfloat16" else bits.view(dtype)


def encode(values, dtype):
    """The bits of the nearest values in a float dtype, or of the wrapped ones in an integer dtype."""
    if dtype == "bfloat16":
        bits = values.astype(np.float32).view(np.uint32)
        return ((bits + 0x7FFF + (bits >> 16 & 1)) >> 16).astype(np.uint16)
    return values.astype(dtype).view(f"u{ITEMSIZE[dtype]}")


def rounded(values, dtype):
    return decode(encode(values, dtype), dtype)


class World:
    """One iteration's data, over `count` elements from index `first`."""

    def __init__(self, dtype, op, ranks, count, first=0, **settings):
        self.dtype, self.op, self.ranks, self.count, self.first = dtype, op, ranks, count, first
        self.data = make_data(dtype, op, ranks, **settings)

    def bits(self, source=REDUCED, poison=False):
        bits = np.empty(self.count, f"u{ITEMSIZE[self.dtype]}")
        write = checker().poison if poison else checker().fill
        write(self.data, Span(source, self.first, self.count), bits.ctypes.data)
        return bits

    def inputs(self):
        bits = np.empty((self.ranks, self.count), f"u{ITEMSIZE[self.dtype]}")
        fill, span, address = checker().fill, Span(0, self.first, self.count), bits.ctypes.data
        for rank in range(self.ranks):
            span.source = rank
            fill(self.data, span, address + rank * bits.strides[0])
        return decode(bits, self.dtype)

    def verify(self, bits, source=REDUCED):
        bits = np.ascontiguousarray(bits)
        return checker().verify(self.data, Span(source, self.first, self.count), bits.ctypes.data)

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
