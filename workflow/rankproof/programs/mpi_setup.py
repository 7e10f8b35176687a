"""The MPI calls that make a case's datatypes, op and communicator, and those that free them."""

from collections.abc import Sequence
from functools import cache, lru_cache
from itertools import accumulate

from rankproof.model.calls.elements import ELEMENTS, STRUCT, USER_OPS
from rankproof.model.calls.layout import Layout
from rankproof.model.calls.shapes import PREDEFINED, Shape, shape_of
from rankproof.model.calls.topologies import CARTESIAN, destinations, dimensions, edges_into
from rankproof.model.case import Case
from rankproof.programs.mpi_calls import (
    DUPLICATE,
    NO_INFO,
    TOPOLOGY,
    USER_OP,
    WORLD,
    Addresses,
    Argument,
    Counts,
    Handle,
    Handles,
    Made,
    MpiCall,
    Out,
    Own,
    datatype_of,
)

_FREE = {"MPI_Datatype": "MPI_Type_free", "MPI_Op": "MPI_Op_free", "MPI_Comm": "MPI_Comm_free"}


def setup_calls(case: Case, layout: Layout, rank: int) -> tuple[MpiCall, ...]:
    """The same functions on every rank."""
    calls = [*_communicator_calls(case.communicator, case.topology, case.group_size, rank)]
    if case.dtype == STRUCT:
        members = Handles((Handle("MPI_SHORT"), Handle("MPI_DOUBLE")))
        arguments = (2, Counts((1, 1)), Addresses((0, 8)), members)
        calls += _committed(Made("MPI_Datatype", "element"), "MPI_Type_create_struct", *arguments)
    for name in dict.fromkeys([case.send_type, case.recv_type]):
        if name != PREDEFINED:
            calls += _type_calls(case.dtype, shape_of(name, layout.count))
    if case.op in USER_OPS:
        calls.append(MpiCall("MPI_Op_create", (Own.USER_FUNCTION, int(case.op == "user_commutative"), Out(USER_OP))))
    return tuple(calls)


def made_by(calls: Sequence[MpiCall]) -> list[Made]:
    """A call that makes something takes its address last."""
    return list(dict.fromkeys([last.made for call in calls if isinstance(last := call.arguments[-1], Out)]))


@cache
def freeing(made: Made) -> MpiCall:
    return MpiCall(_FREE[made.c_type], (Out(made),))


@lru_cache(maxsize=1024)
def _type_calls(dtype: str, shape: Shape) -> list[MpiCall]:
    element, size = datatype_of(dtype), ELEMENTS[dtype].itemsize
    made, places = datatype_of(dtype, shape.name), tuple(shape.start + member * shape.stride for member in range(3))
    assert isinstance(made, Made)
    match shape.name:
        case "contiguous":
            return _committed(made, "MPI_Type_contiguous", shape.size, element)
        case "vector" | "column":
            return _committed(made, "MPI_Type_vector", shape.size, 1, shape.stride, element)
        case "resized":
            return _committed(made, "MPI_Type_create_resized", element, 0, shape.extent * size)
        case "reversed":
            return _committed(made, "MPI_Type_indexed", 3, Counts((1, 1, 1)), Counts(places), element)
        case "offset" | "negative_offset":
            return _committed(made, "MPI_Type_create_indexed_block", 1, shape.size, Counts(places[:1]), element)
        case "struct":
            offsets = Addresses(tuple(place * size for place in places[:2]))
            return _committed(made, "MPI_Type_create_struct", 2, Counts((1, 1)), offsets, Handles((element, element)))
    inner = Made("MPI_Datatype", "inner")
    vector = MpiCall("MPI_Type_vector", (shape.size, 1, shape.stride, element, Out(inner)))
    return [vector, *_committed(made, "MPI_Type_create_resized", inner, shape.lower_bound * size, shape.extent * size)]


def _committed(made: Made, function: str, *arguments: Argument) -> list[MpiCall]:
    return [MpiCall(function, (*arguments, Out(made))), MpiCall("MPI_Type_commit", (Out(made),))]


@cache
def _communicator_calls(communicator: str, topology: str, ranks: int, rank: int) -> list[MpiCall]:
    calls: list[MpiCall] = []
    parent: Argument = WORLD if communicator == "world" else Own.COMMUNICATOR
    if communicator == "duplicate":
        parent = DUPLICATE
        calls.append(MpiCall("MPI_Comm_dup", (Own.COMMUNICATOR, Out(DUPLICATE))))
    if topology:
        function, arguments = _topology_call(topology, ranks, rank)
        keeps_order = 0
        calls.append(MpiCall(function, (parent, *arguments, keeps_order, Out(TOPOLOGY))))
    return calls


def _topology_call(topology: str, ranks: int, rank: int) -> tuple[str, tuple[Argument, ...]]:
    def peers_of(each: int) -> tuple[int, ...]:
        return tuple(peer for peer in destinations(topology, ranks, each) if peer is not None)

    if topology in CARTESIAN:
        lengths, periods = zip(*dimensions(topology, ranks), strict=True)
        return "MPI_Cart_create", (len(lengths), Counts(lengths), Counts(tuple(map(int, periods))))
    if topology == "graph":
        peers = list(map(peers_of, range(ranks)))
        edges = tuple(peer for each in peers for peer in each)
        return "MPI_Graph_create", (ranks, Counts(tuple(accumulate(map(len, peers)))), Counts(edges))
    sources, targets = tuple(edge.source for edge in edges_into(topology, ranks, rank) if edge), peers_of(rank)
    incoming, outgoing = ((len(ends), Counts(ends), Counts((1,) * len(ends))) for ends in (sources, targets))
    return "MPI_Dist_graph_create_adjacent", (*incoming, *outgoing, NO_INFO)
