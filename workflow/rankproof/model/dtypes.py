"""Element types and reduction operators, in the order of kernels/include/rankproof/types.h."""

ITEMSIZE = {"int8": 1, "uint8": 1, "int32": 4, "int64": 8, "float16": 2, "bfloat16": 2, "float32": 4, "float64": 8}
DTYPES = tuple(ITEMSIZE)
OPS = ("sum", "prod", "min", "max", "avg")
DATA_KINDS = ("exact", "random")

# As NCCL, MPI, C and people spell them.
DTYPE_ALIASES = {
    "char": "int8",
    "byte": "uint8",
    "int": "int32",
    "long": "int64",
    "half": "float16",
    "fp16": "float16",
    "f16": "float16",
    "bf16": "bfloat16",
    "bfp16": "bfloat16",
    "float": "float32",
    "fp32": "float32",
    "f32": "float32",
    "double": "float64",
    "fp64": "float64",
    "f64": "float64",
}


def is_float(dtype: str) -> bool:
    return "float" in dtype
