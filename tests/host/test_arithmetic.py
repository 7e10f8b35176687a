"""Reductions of arbitrary bits, so of NaNs, infinities, subnormals and overflows, against torch's arithmetic."""

from functools import reduce

import pytest
import torch

from rankproof.model.calls.dtypes import DTYPES, OPS
from rankproof.native.kernels import make_call
from tests.host.ranks import VECTOR_UNITS, on_ranks, require_vector_unit

RANKS = 3
COUNT = 2**16 + 37
COMBINE = {"sum": torch.add, "avg": torch.add, "prod": torch.mul, "min": torch.minimum, "max": torch.maximum}


def arbitrary(dtype, rank):
    """For 16-bit types, rank 0 holds every value there is."""
    dtype = getattr(torch, dtype)
    if rank == 0 and dtype.itemsize == 2:
        return torch.arange(COUNT).to(torch.int16).view(dtype)
    generator = torch.Generator().manual_seed(rank)
    return torch.randint(256, (COUNT * dtype.itemsize,), dtype=torch.uint8, generator=generator).view(dtype)


def expected(dtype, op):
    """In rank order, with 16-bit floats combined as float32 and rounded once."""
    inputs = [arbitrary(dtype, rank) for rank in range(RANKS)]
    stored = inputs[0].dtype
    result = reduce(COMBINE[op], [values.float() if stored.itemsize == 2 else values for values in inputs])
    if op == "avg":
        result = result.div(RANKS, rounding_mode=None if stored.is_floating_point else "trunc")
    return result.to(stored)


@pytest.mark.parametrize("vectors", VECTOR_UNITS)
def test_reductions_round_wrap_and_carry_nans_as_documented(vectors, monkeypatch):
    require_vector_unit(vectors)
    monkeypatch.setenv("RANKPROOF_VECTOR", vectors)
    cases = [(dtype, op, algorithm) for dtype in DTYPES for op in OPS for algorithm in ("one_shot", "two_shot")]

    def reduce_all(comm):
        assert vectors in comm.describe()
        results = [arbitrary(dtype, comm.rank) for dtype, _, _ in cases]
        for (dtype, op, algorithm), values in zip(cases, results, strict=True):
            at = values.data_ptr()
            comm.run(make_call("all_reduce", at, at, COUNT, dtype=dtype, op=op, algorithm=algorithm, in_place=True))
        return results

    for (dtype, op, _), first, *others in zip(cases, *on_ranks(RANKS, reduce_all), strict=True):
        torch.testing.assert_close(first, expected(dtype, op), rtol=0, atol=0, equal_nan=True, msg=f"{dtype} {op}")
        assert all(torch.equal(first.view(torch.uint8), other.view(torch.uint8)) for other in others), (dtype, op)
