"""Elements in NumPy, and what the ops do with them. Only diagnosis and planted faults need these."""

from collections.abc import Callable
from functools import cache

import numpy as np

from rankproof.model.calls.elements import ELEMENTS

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
        return np.where(is_better(left["a"], right["a"]) | wins_tie, left, right)

    return combine


def _logical(function: np.ufunc) -> Combiner:
    return lambda left, right: function(left, right).astype(left.dtype)


COMBINERS: dict[str, Combiner] = {
    "sum": np.add,
    "prod": np.multiply,
    "min": np.minimum,
    "max": np.maximum,
    "avg": np.add,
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


def neutral(op: str, dtype: str) -> np.ndarray:
    """The input that changes no result."""
    element, kind = ELEMENTS[dtype], numpy_type(dtype)
    if op.startswith(("min", "max")):
        import ml_dtypes

        field = kind[0] if kind.names else kind
        limits = ml_dtypes.iinfo(field) if field.kind in "iu" else ml_dtypes.finfo(field)
        extreme = limits.max if op.startswith("min") else limits.min
        return np.array((extreme, 0) if len(element.fields) > 1 else extreme, kind)
    return np.array({"prod": 1, "land": 1, "band": -1}.get(op, 0)).astype(kind)
