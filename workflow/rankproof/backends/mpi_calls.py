"""The MPI call that a case means on one rank: a function's name and its arguments, with no library loaded."""

from enum import Enum
from typing import NamedTuple

from rankproof.model.case import Case
from rankproof.model.layout import Layout, starts

# Each function's arguments in the order of its C prototype, by their names in `_arguments`.
FUNCTIONS = {
    "all_gather": ("MPI_Allgather", "send count type recv count type comm"),
    "all_gather_v": ("MPI_Allgatherv", "send count type recv recv_counts recv_starts type comm"),
    "all_reduce": ("MPI_Allreduce", "send recv count type op comm"),
    "reduce_scatter": ("MPI_Reduce_scatter_block", "send recv count type op comm"),
    "reduce_scatter_v": ("MPI_Reduce_scatter", "send recv send_counts type op comm"),
    "broadcast": ("MPI_Bcast", "recv count type root comm"),
    "reduce": ("MPI_Reduce", "send recv count type op root comm"),
    "gather": ("MPI_Gather", "send count type recv count type root comm"),
    "scatter": ("MPI_Scatter", "send count type recv count type root comm"),
    "all_to_all": ("MPI_Alltoall", "send count type recv count type comm"),
    "all_to_all_v": ("MPI_Alltoallv", "send send_counts send_starts type recv recv_counts recv_starts type comm"),
    "send_recv": ("MPI_Sendrecv", "send count type send_to tag recv count type recv_from tag comm status"),
    "barrier": ("MPI_Barrier", "comm"),
}
_IN_PLACE_FUNCTIONS = {"send_recv": ("MPI_Sendrecv_replace", "recv count type send_to tag recv_from tag comm status")}

# The 16-bit floats are optional, and libraries spell them differently.
DATATYPES = {
    "int8": "MPI_INT8_T",
    "uint8": "MPI_UINT8_T",
    "int32": "MPI_INT32_T",
    "int64": "MPI_INT64_T",
    "float16": "MPI_FLOAT16_T",
    "bfloat16": "MPI_BFLOAT16_T",
    "float32": "MPI_FLOAT",
    "float64": "MPI_DOUBLE",
}
OPS = {"sum": "MPI_SUM", "prod": "MPI_PROD", "min": "MPI_MIN", "max": "MPI_MAX", "avg": "MPI_SUM"}

LARGE_COUNT = 2**31


class Own(Enum):
    """An argument that is the caller's own, and has a value only in a running rank."""

    INPUT = "input"
    OUTPUT = "output"
    IN_PLACE = "MPI_IN_PLACE"
    NULL = "NULL"
    COMMUNICATOR = "communicator"
    STATUS = "status"


class Handle(NamedTuple):
    """A predefined datatype or op."""

    name: str


class Counts(NamedTuple):
    """An array of counts or of displacements, with one for each rank."""

    values: tuple[int, ...]


Argument = int | Own | Handle | Counts


class MpiCall(NamedTuple):
    function: str
    arguments: tuple[Argument, ...]

    @property
    def has_large_counts(self) -> bool:
        return self.function.endswith("_c")


def mpi_call(case: Case, layout: Layout, rank: int, datatype: str) -> MpiCall:
    """The form with `int` counts wherever they fit, since that is what applications call."""
    function, names = FUNCTIONS[case.collective]
    if case.in_place:
        function, names = _IN_PLACE_FUNCTIONS.get(case.collective, (function, names))
    if case.count >= LARGE_COUNT:
        function += "_c"
    arguments = _arguments(case, layout, rank, datatype)
    return MpiCall(function, tuple(arguments[name] for name in names.split()))


def _arguments(case: Case, layout: Layout, rank: int, datatype: str) -> dict[str, Argument]:
    send, recv = _buffers(case, rank == case.root)
    return {
        "send": send,
        "recv": recv,
        "count": layout.count,
        "send_counts": Counts(layout.send_counts),
        "send_starts": Counts(tuple(starts(layout.send_counts))),
        "recv_counts": Counts(layout.recv_counts),
        "recv_starts": Counts(tuple(starts(layout.recv_counts))),
        "type": Handle(datatype),
        "op": Handle(OPS[case.op]) if case.op else Own.NULL,
        "root": case.root,
        "send_to": layout.send_to,
        "recv_from": layout.recv_from,
        "tag": 0,
        "comm": Own.COMMUNICATOR,
        "status": Own.STATUS,
    }


def _buffers(case: Case, is_root: bool) -> tuple[Own, Own]:
    """The send and receive buffers."""
    match case.collective:
        case "broadcast" if is_root and not case.in_place:
            return Own.NULL, Own.INPUT
        case "reduce" | "gather" if not is_root:
            return Own.INPUT, Own.NULL
        case "scatter" if not is_root:
            return Own.NULL, Own.OUTPUT
        case "scatter" if case.in_place:
            return Own.INPUT, Own.IN_PLACE
        case "reduce_scatter" | "reduce_scatter_v" if case.in_place:
            return Own.IN_PLACE, Own.INPUT
    return Own.IN_PLACE if case.in_place else Own.INPUT, Own.OUTPUT
