"""Every element type and op that a case can have, and which of them go together.

Our kernels know only those of `dtypes.py`. Sizes are those of 64-bit Linux.
"""

from enum import Enum
from typing import NamedTuple

from rankproof.model.calls.dtypes import DTYPE_TABLE, DTYPES, OPS


class Kind(Enum):
    """The groups by which the MPI standard says which predefined ops a type has."""

    INTEGER = "integer"
    ADDRESS = "address"  # integers without the logical ops
    FLOAT = "float"
    COMPLEX = "complex"
    BOOL = "bool"
    BYTE = "byte"
    PAIR = "pair"  # a value and an int, for minloc and maxloc
    OPAQUE = "opaque"  # it can only be moved


class Element(NamedTuple):
    kind: Kind
    itemsize: int
    digits: int  # every magnitude below 2^digits is exact
    fields: tuple[str, ...]  # as NumPy names them; several make a C struct
    c_type: str = ""
    mpi_name: str = ""  # empty where MPI has none, or where we build it

    @property
    def is_signed(self) -> bool:
        return not self.fields[0].startswith("uint")

    @property
    def has_padding(self) -> bool:
        """Bytes that hold no value, and that a library may fill with anything."""
        return len(self.fields) > 1 or self.fields[0].endswith("longdouble")


def _integer(bits: int, c_type: str, mpi_name: str, kind: Kind = Kind.INTEGER) -> Element:
    if c_type.startswith(("uint", "unsigned", "_Bool")):
        return Element(kind, bits // 8, bits, (f"uint{bits}",), c_type, mpi_name)
    return Element(kind, bits // 8, bits - 1, (f"int{bits}",), c_type, mpi_name)


def _float(name: str, c_type: str, mpi_name: str) -> Element:
    return Element(Kind.FLOAT, DTYPE_TABLE[name].itemsize, DTYPE_TABLE[name].digits, (name,), c_type, mpi_name)


def _pair(itemsize: int, field: str, c_type: str, mpi_name: str) -> Element:
    return Element(Kind.PAIR, itemsize, 15, (field, "int32"), f"struct {{ {c_type} a; int b; }}", mpi_name)


_UNDER_MPI_NAMES = (
    _integer(8, "signed char", "MPI_SIGNED_CHAR"),
    _integer(8, "unsigned char", "MPI_UNSIGNED_CHAR"),
    _integer(16, "short", "MPI_SHORT"),
    _integer(16, "unsigned short", "MPI_UNSIGNED_SHORT"),
    _integer(32, "int", "MPI_INT"),
    _integer(32, "unsigned", "MPI_UNSIGNED"),
    _integer(64, "long", "MPI_LONG"),
    _integer(64, "unsigned long", "MPI_UNSIGNED_LONG"),
    _integer(64, "long long", "MPI_LONG_LONG"),
    _integer(64, "unsigned long long", "MPI_UNSIGNED_LONG_LONG"),
    _integer(64, "MPI_Aint", "MPI_AINT", Kind.ADDRESS),
    _integer(64, "MPI_Offset", "MPI_OFFSET", Kind.ADDRESS),
    _integer(64, "MPI_Count", "MPI_COUNT", Kind.ADDRESS),
    _integer(8, "unsigned char", "MPI_BYTE", Kind.BYTE),
    _integer(8, "char", "MPI_CHAR", Kind.OPAQUE),
    _integer(32, "wchar_t", "MPI_WCHAR", Kind.OPAQUE),
    Element(Kind.FLOAT, 16, 53, ("longdouble",), "long double", "MPI_LONG_DOUBLE"),
    Element(Kind.COMPLEX, 32, 53, ("clongdouble",), "long double _Complex", "MPI_C_LONG_DOUBLE_COMPLEX"),
    _pair(8, "int32", "int", "MPI_2INT"),
    _pair(8, "int16", "short", "MPI_SHORT_INT"),
    _pair(16, "int64", "long", "MPI_LONG_INT"),
    _pair(8, "float32", "float", "MPI_FLOAT_INT"),
    _pair(16, "float64", "double", "MPI_DOUBLE_INT"),
    _pair(32, "longdouble", "long double", "MPI_LONG_DOUBLE_INT"),
)
# A type that NumPy or torch has goes by their name for it.
_UNDER_COMMON_NAMES = {
    **{
        f"{sign}int{bits}": _integer(bits, f"{sign}int{bits}_t", f"MPI_{sign.upper()}INT{bits}_T")
        for bits in (8, 16, 32, 64)
        for sign in ("", "u")
    },
    "float16": _float("float16", "_Float16", "MPI_FLOAT16_T"),
    "bfloat16": _float("bfloat16", "", "MPI_BFLOAT16_T"),
    "float32": _float("float32", "float", "MPI_FLOAT"),
    "float64": _float("float64", "double", "MPI_DOUBLE"),
    "float8_e4m3fn": Element(Kind.FLOAT, 1, 4, ("float8_e4m3fn",)),
    "float8_e5m2": Element(Kind.FLOAT, 1, 3, ("float8_e5m2",)),
    "bool": _integer(8, "_Bool", "MPI_C_BOOL", Kind.BOOL)._replace(digits=1),
    "complex64": Element(Kind.COMPLEX, 8, 24, ("complex64",), "float _Complex", "MPI_C_FLOAT_COMPLEX"),
    "complex128": Element(Kind.COMPLEX, 16, 53, ("complex128",), "double _Complex", "MPI_C_DOUBLE_COMPLEX"),
}
STRUCT = "struct"
ELEMENTS = {
    **_UNDER_COMMON_NAMES,
    **{element.mpi_name: element for element in _UNDER_MPI_NAMES},
    STRUCT: Element(Kind.OPAQUE, 16, 15, ("int16", "float64"), "struct { short a; double b; }"),
}
TORCH_DTYPES = tuple(name for name in _UNDER_COMMON_NAMES if name in DTYPES or not name.startswith("uint"))
MPI_DTYPES = tuple(name for name, element in ELEMENTS.items() if element.mpi_name or name == STRUCT)
OPTIONAL_IN_MPI = ("float16", "bfloat16")

_ORDERED = (Kind.INTEGER, Kind.ADDRESS, Kind.FLOAT)
BITWISE_OPS, LOGICAL_OPS = ("band", "bor", "bxor"), ("land", "lor", "lxor")
USER_OPS = ("user_commutative", "user_noncommutative")
_KINDS_BY_OP = {
    **dict.fromkeys(("sum", "prod"), (*_ORDERED, Kind.COMPLEX)),
    **dict.fromkeys(("min", "max", "avg"), _ORDERED),
    **dict.fromkeys(BITWISE_OPS, (Kind.INTEGER, Kind.ADDRESS, Kind.BYTE)),
    **dict.fromkeys(LOGICAL_OPS, (Kind.INTEGER, Kind.BOOL)),
    **dict.fromkeys(("minloc", "maxloc"), (Kind.PAIR,)),
    **dict.fromkeys(USER_OPS, (Kind.INTEGER,)),
}
EVERY_OP = tuple(_KINDS_BY_OP)
TORCH_OPS = (*OPS, *BITWISE_OPS)


def has_op(dtype: str, op: str) -> bool:
    return ELEMENTS[dtype].kind in _KINDS_BY_OP[op]
