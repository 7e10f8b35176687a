"""Other names for our collectives, dtypes and ops.

A library's own name is here only if that very call, type or op is what we test. So `MPI_LONG` is absent, though it has
the size of `int64`, and so is torch's `all_gather` of a list under its full name.
"""

from collections.abc import Mapping

from rankproof.model.dtypes import DTYPE_ALIASES, DTYPES, OP_ALIASES

_TORCH_MODULES = ("dist.", "torch.distributed.")


def _prefixed(names: Mapping[str, str], *prefixes: str) -> dict[str, str]:
    return {prefix + theirs: ours for prefix in prefixes for theirs, ours in names.items()}


_MPI_CALLS = {
    "Allgather": "all_gather",
    "Allgatherv": "all_gather_v",
    "Allreduce": "all_reduce",
    "Reduce_scatter_block": "reduce_scatter",
    "Reduce_scatter": "reduce_scatter_v",  # takes a count per rank
    "Bcast": "broadcast",
    "Reduce": "reduce",
    "Gather": "gather",
    "Scatter": "scatter",
    "Alltoall": "all_to_all",
    "Alltoallv": "all_to_all_v",
    "Sendrecv": "send_recv",
    "Barrier": "barrier",
}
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
    **_prefixed(_MPI_CALLS, "MPI_"),
    **_prefixed(_TORCH_CALLS, "", *_TORCH_MODULES),
}

_MPI_TYPES = {
    "INT8_T": "int8",
    "UINT8_T": "uint8",
    "INT32_T": "int32",
    "INT64_T": "int64",
    "FLOAT": "float32",
    "DOUBLE": "float64",
}
_MPI_EXTENSIONS = {"MPIX_C_FLOAT16": "float16", "MPIX_BFLOAT16": "bfloat16"}
_TORCH_TYPES = {"int": "int32", "long": "int64", "half": "float16", "float": "float32", "double": "float64"}
DTYPE_SPELLINGS = {
    **DTYPE_ALIASES,
    **_prefixed(_MPI_TYPES, "MPI_"),
    **_MPI_EXTENSIONS,
    **_prefixed(_TORCH_TYPES | {name: name for name in DTYPES}, "torch."),
}

_TORCH_OPS = {"SUM": "sum", "PRODUCT": "prod", "MIN": "min", "MAX": "max", "AVG": "avg"}
OP_SPELLINGS = {
    **OP_ALIASES,
    **_prefixed({"SUM": "sum", "PROD": "prod", "MIN": "min", "MAX": "max"}, "MPI_"),
    **_prefixed(_prefixed(_TORCH_OPS, "ReduceOp."), "", *_TORCH_MODULES),
}
