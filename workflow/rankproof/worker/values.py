"""Elements as numbers and back, and what the ops do with them. NumPy has no bfloat16."""

import numpy as np

from rankproof.model.dtypes import OP_TABLE, is_float


def decode(raw: bytes, dtype: str) -> np.ndarray:
    if dtype == "bfloat16":
        return (np.frombuffer(raw, np.uint16).astype(np.uint32) << 16).view(np.float32)
    return np.frombuffer(raw, dtype)


def encode(values: np.ndarray, dtype: str) -> bytes:
    if dtype == "bfloat16":
        return (values.astype(np.float32).view(np.uint32) >> 16).astype(np.uint16).tobytes()
    return values.astype(dtype).tobytes()


def combine(op: str) -> np.ufunc:
    function: np.ufunc = getattr(np, OP_TABLE[op].numpy_name)
    return function


def neutral(op: str, dtype: str) -> float:
    """The input that changes no result."""
    function = combine(op)
    if function.identity is not None:
        return int(function.identity)
    lowest, highest = (-np.inf, np.inf) if is_float(dtype) else (np.iinfo(dtype).min, np.iinfo(dtype).max)
    return {"min": highest, "max": lowest}[op]
