"""The values of cases that are not plain: results are exact, and every rank counts, however many there are."""

from functools import reduce

import numpy as np
import pytest

from rankproof.model.case import Case
from rankproof.model.elements import EVERY_OP, has_op
from rankproof.worker.general_values import _COMBINERS, GeneralValues
from tests.check.simulation import MOST_RANKS

DTYPES = ("int8", "uint16", "int64", "float16", "float8_e5m2", "complex64", "bool", "MPI_SHORT_INT")
KINDS = [
    *((dtype, op, "exact") for dtype in DTYPES for op in EVERY_OP if has_op(dtype, op) and op != "avg"),
    *(("float32", op, "special") for op in ("sum", "prod", "min", "max")),
]
KINDS.remove(("float8_e5m2", "prod", "exact"))


def values_of(dtype, op, data, ranks):
    return GeneralValues(Case("mpi", "scan", ranks, 1, dtype, op, data=data))


@pytest.mark.parametrize(("dtype", "op", "data"), KINDS)
def test_a_result_is_that_of_one_rank_after_another(dtype, op, data):
    for ranks, reduced in ((2, 2), (7, 7), (40, 7), (40, 40)):
        values = values_of(dtype, op, data, ranks)
        inputs = [values.of(5, 3, range(rank, rank + 1), 9, 2000) for rank in range(reduced)]
        with np.errstate(invalid="ignore"):
            expected = reduce(_COMBINERS[op], inputs)
        result = values.of(5, 3, range(reduced), 9, 2000)
        assert result.dtype == values.type
        assert ((result == expected) | (expected != expected)).all()


@pytest.mark.parametrize("dtype", ["int8", "uint8", "int16", "float16", "bfloat16", "float8_e5m2", "float32"])
def test_a_sum_on_the_most_ranks_is_exact(dtype):
    values = values_of(dtype, "sum", "exact", MOST_RANKS)
    inputs = values._inputs(1, 2, np.arange(MOST_RANKS, dtype=np.uint64)[:, None], np.arange(20, dtype=np.uint64))
    terms = inputs.astype(np.float64)
    assert (values.of(1, 2, range(MOST_RANKS), 0, 20).astype(np.float64) == terms.sum(0)).all()
    for one_sided in (terms.clip(min=0).sum(0), terms.clip(max=0).sum(0)):
        assert (one_sided.astype(values.type).astype(np.float64) == one_sided).all()


@pytest.mark.parametrize(("dtype", "op", "data"), KINDS)
def test_the_last_of_the_most_ranks_counts(dtype, op, data):
    values = values_of(dtype, op, data, MOST_RANKS)
    if op in ("min", "max", "minloc", "maxloc") and values._recipe.neutral is None:
        # Chance picks the winner, so it is enough that most elements have only one.
        inputs = values._inputs(0, 0, np.arange(MOST_RANKS, dtype=np.uint64)[:, None], np.arange(20, dtype=np.uint64))
        assert np.median((inputs == values.of(0, 0, range(MOST_RANKS), 0, 20)).sum(0)) == 1
        return

    def differ(iteration):
        whole, without = (values.of(0, iteration, range(ranks), 0, 4) for ranks in (MOST_RANKS, MOST_RANKS - 1))
        return ((whole != without) & (whole == whole)).any()

    assert any(map(differ, range(0, 30 * MOST_RANKS, MOST_RANKS)))
