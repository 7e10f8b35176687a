"""Other names for our collectives, dtypes and ops.

A library's own name is here only if that very call, type or op is what we test. So `MPI_LONG` is no other name for
`int64`, but a dtype of its own, and torch's `all_gather` of a list is absent under its full name.
"""

from collections.abc import Mapping

from rankproof.model.calls.dtypes import DTYPE_ALIASES, OP_ALIASES
from rankproof.model.calls.elements import BITWISE_OPS, ELEMENTS, LOGICAL_OPS, TORCH_DTYPES
from rankproof.programs.mpi_calls import FUNCTIONS, op_name

_TORCH_MODULES = ("dist.", "torch.distributed.")


def _prefixed(names: Mapping[str, str], *prefixes: str) -> dict[str, str]:
    return {prefix + theirs: ours for prefix in prefixes for theirs, ours in names.items()}


_TORCH_CALLS = {
    "all_gather_into_tensor": "all_gather",
    "all_gather_single": "all_gather",
    "reduce_scatter_tensor": "reduce_scatter",
    "reduce_scatter_single": "reduce_scatter",
    "all_to_all_single": "all_to_all",
    "batch_isend_irecv": "send_recv",
    **{name: name for name in ("all_reduce", "broadcast", "reduce", "gather", "scatter", "barrier")},
}
COLLECTIVE_SPELLINGS = {
    "bcast": "broadcast",
    "reduce_scatter_block": "reduce_scatter",
    **{function: name for name, (function, _) in FUNCTIONS.items()},
    **_prefixed(_TORCH_CALLS, "", *_TORCH_MODULES),
}

_MPI_EXTENSIONS = {"MPIX_C_FLOAT16": "float16", "MPIX_BFLOAT16": "bfloat16"}
_TORCH_TYPES = {"int": "int32", "long": "int64", "half": "float16", "float": "float32", "double": "float64"}
DTYPE_SPELLINGS = {
    **DTYPE_ALIASES,
    **{element.mpi_name: name for name, element in ELEMENTS.items() if element.mpi_name},
    "MPI_LONG_LONG_INT": "MPI_LONG_LONG",
    "MPI_C_COMPLEX": "complex64",
    **_MPI_EXTENSIONS,
    **_prefixed(_TORCH_TYPES | {name: name for name in TORCH_DTYPES}, "torch."),
}

_TORCH_OPS = {"SUM": "sum", "PRODUCT": "prod", "MIN": "min", "MAX": "max", "AVG": "avg"}
_TORCH_OPS |= {op.upper(): op for op in BITWISE_OPS}
OP_SPELLINGS = {
    **OP_ALIASES,
    **{op_name(op): op for op in ("sum", "prod", "min", "max", "minloc", "maxloc", *BITWISE_OPS, *LOGICAL_OPS)},
    **_prefixed(_prefixed(_TORCH_OPS, "ReduceOp."), "", *_TORCH_MODULES),
}
