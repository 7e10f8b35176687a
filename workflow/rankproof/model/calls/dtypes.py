"""Element types and reduction operators. The rows, and their order, are those of kernels/include/rankproof/types.h."""

from typing import NamedTuple


class Dtype(NamedTuple):
    itemsize: int
    digits: int  # every magnitude below 2^digits is exact
    is_float: bool
    aliases: tuple[str, ...]  # as NCCL, MPI, C and people spell it


class Op(NamedTuple):
    torch_name: str  # in torch.distributed.ReduceOp
    aliases: tuple[str, ...] = ()


# A dtype has the name that NumPy and torch give it.
DTYPE_TABLE = {
    "int8": Dtype(1, 7, False, ("char",)),
    "uint8": Dtype(1, 8, False, ("byte",)),
    "int32": Dtype(4, 31, False, ("int",)),
    "int64": Dtype(8, 63, False, ("long",)),
    "float16": Dtype(2, 11, True, ("half", "fp16", "f16")),
    "bfloat16": Dtype(2, 8, True, ("bf16", "bfp16")),
    "float32": Dtype(4, 24, True, ("float", "fp32", "f32")),
    "float64": Dtype(8, 53, True, ("double", "fp64", "f64")),
}
OP_TABLE = {
    "sum": Op("SUM"),
    "prod": Op("PRODUCT", ("product",)),
    "min": Op("MIN"),
    "max": Op("MAX"),
    "avg": Op("AVG", ("mean", "average")),
}
OTHER_DTYPES = ("uint32", "uint64", "float8_e4m3fn", "float8_e5m2")  # that the C interface can only pass on
DATA_KINDS = ("exact", "random")

DTYPES = tuple(DTYPE_TABLE)
OPS = tuple(OP_TABLE)
ITEMSIZE = {name: dtype.itemsize for name, dtype in DTYPE_TABLE.items()}
DTYPE_ALIASES = {alias: name for name, dtype in DTYPE_TABLE.items() for alias in dtype.aliases}
OP_ALIASES = {alias: name for name, op in OP_TABLE.items() for alias in op.aliases}


def is_float(dtype: str) -> bool:
    return DTYPE_TABLE[dtype].is_float
