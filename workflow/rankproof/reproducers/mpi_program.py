"""A case as a C program. It makes the very calls that a rank makes, and lays the elements out by hand."""

from collections import defaultdict
from collections.abc import Iterator, Sequence

from rankproof.model.buffers import Buffers, mpi_buffers
from rankproof.model.case import Case
from rankproof.model.elements import ELEMENTS, OPTIONAL_IN_MPI, USER_OPS
from rankproof.model.mpi_calls import Own, function_of, mpi_call
from rankproof.model.mpi_setup import made_by, setup_calls
from rankproof.model.work import CALLS_AT_ONCE, Reproducing
from rankproof.reproducers import c_values
from rankproof.reproducers.c_arguments import c_call
from rankproof.reproducers.c_blocks import MARGIN, block_tables, room_for, rounds_for

FILE_NAME, COMMENT = "reproducer.c", "//"


def can_show(case: Case) -> bool:
    return case.op != "avg" and case.dtype not in OPTIONAL_IN_MPI


def call_name(case: Case) -> str:
    return function_of(case)[0]


def commands(case: Case) -> list[str]:
    return [f"mpicc {FILE_NAME} -o reproducer", f"mpiexec -n {case.ranks} ./reproducer"]


def source(case: Case, seconds: int) -> str:
    buffers = [mpi_buffers(case, rank) for rank in range(case.group_size)]
    send = MARGIN + case.offset
    recv = send + room_for([block for each in buffers for block in each.inputs])
    places = recv - case.offset + room_for([block for each in buffers for block in (*each.recv, *each.inputs)])
    calls = CALLS_AT_ONCE if case.pacing == "back_to_back" else 1
    starts = "" if all(each.inputs_in_recv for each in buffers) else f"SEND = {send}, "
    lines = [
        *(f"#include <{name}.h>" for name in c_values.headers(case)),
        "",
        f"typedef {ELEMENTS[case.dtype].c_type} T;",
        f"enum {{ RANKS = {case.ranks}, ROUNDS = {rounds_for(case)}"
        + (f", CALLS = {calls} }};" if calls > 1 else " };"),
        f"static const long {starts}RECV = {recv}, PLACES = {places};  // of the buffers in one array of T",
        "",
        *c_values.functions(case),
        *_user_function(case, buffers[0]),
        "",
        *block_tables(case, buffers),
        "",
        "int main(int argc, char **argv) {",
        *(f"  {line}" for line in (*_set_up(case), *_rounds(case, buffers, calls > 1, seconds))),
        "}",
    ]
    return "\n".join(lines) + "\n"


def _user_function(case: Case, buffers: Buffers) -> list[str]:
    if case.op not in USER_OPS:
        return []
    shape = buffers.recv[0].shape
    at = f"{shape.start} + i / {shape.size} * {shape.extent} + i % {shape.size} * {shape.stride}" if shape.name else "i"
    return [
        "static void user_function(void *in, void *inout, int *count, MPI_Datatype *type) {",
        f"  for (long i = 0; i < *count * {shape.size}L; i++) {{",
        f"    long at = {at};",
        "    ((T *)inout)[at] = combine(((T *)in)[at], ((T *)inout)[at]);",
        "  }",
        "}",
    ]


def _set_up(case: Case) -> Iterator[str]:
    yield "int rank, size, wrong = 0;"
    if case.thread_level == "single":
        yield "MPI_Init(&argc, &argv);"
    else:
        yield f"MPI_Init_thread(&argc, &argv, MPI_THREAD_{case.thread_level.upper()}, &(int){{0}});"
    yield "MPI_Comm_rank(MPI_COMM_WORLD, &rank), MPI_Comm_size(MPI_COMM_WORLD, &size);"
    yield 'if (size != RANKS) return printf("Start %d ranks.\\n", RANKS), 2;'
    setups = [setup_calls(case, rank) for rank in range(case.group_size)]
    declared = defaultdict(list, {} if case.communicator == "world" else {"MPI_Comm": ["comm"]})
    for made in made_by(setups[0]):
        declared[made.c_type].append(made.name)
    if case.form != "blocking":
        declared["MPI_Request"].append("requests[CALLS]" if case.pacing == "back_to_back" else "request")
    if declared:
        yield " ".join(f"{c_type} {', '.join(names)};" for c_type, names in declared.items())
    if case.communicator != "world":
        color = f"{' || '.join(f'rank == {rank}' for rank in case.group)} ? 0 : MPI_UNDEFINED" if case.group else "0"
        key = "-rank" if case.communicator == "reversed" else "rank"
        yield f"MPI_Comm_split(MPI_COMM_WORLD, {color}, {key}, &comm);"
    if case.group:
        yield "if (comm == MPI_COMM_NULL) return MPI_Finalize();"
    if case.group or case.communicator == "reversed":
        yield "MPI_Comm_rank(comm, &rank);"
    yield from (c_call(calls)[1] for calls in zip(*setups, strict=True))


def _rounds(case: Case, buffers: Sequence[Buffers], is_batch: bool, seconds: int) -> Iterator[str]:
    """In a batch, each call has an array of its own, and they are completed in reverse order."""
    each, own, data = "", "", "round"
    request, places = "&request", "PLACES"
    if is_batch:
        each, own, data = "for (int k = 0; k < CALLS; k++) ", " + k * PLACES", "round * CALLS + k"
        request, places = "&requests[k]", "CALLS * PLACES"
    send = "RECV" if all(rank.inputs_in_recv for rank in buffers) else "SEND"
    names = {Own.INPUT: f"got{own} + {send}", Own.OUTPUT: f"got{own} + RECV", Own.REQUEST: request}
    declarations, call = c_call([mpi_call(case, rank) for rank in range(case.group_size)], names)
    yield from declarations
    yield f"T *got = aligned_alloc(256, {places} * sizeof(T)), *expected = malloc({places} * sizeof(T));"
    yield "setvbuf(stdout, malloc(BUFSIZ), _IOLBF, BUFSIZ);"
    yield f'alarm({seconds}), puts("{Reproducing.BEGINS}");  // a hang ends in SIGALRM'
    if case.form == "persistent":
        yield f"{each}{call}"
    yield "for (int round = 0; round < ROUNDS; round++) {"
    yield f"  memset(got, 0x81 + rank, {places} * sizeof(T));"
    yield f"  {each}memset(got{own} + RECV - 8, 0xc1 + rank, (PLACES - RECV) * sizeof(T));"
    yield f"  {each}put(got{own}, inputs, rank, {data});"
    yield f"  memcpy(expected, got, {places} * sizeof(T));"
    yield f"  {each}put(expected{own}, results, rank, {data});"
    yield f"  {each}" + (f"MPI_Start({request});" if case.form == "persistent" else call)
    if case.form != "blocking":
        yield f"  {'for (int k = CALLS - 1; k >= 0; k--) ' if is_batch else ''}MPI_Wait({request}, MPI_STATUS_IGNORE);"
    place, is_judged = "i % PLACES" if is_batch else "i", ""
    if any(rank.undefined_from is not None for rank in buffers):
        ends = ["PLACES" if rank.undefined_from is None else f"RECV + {rank.undefined_from}" for rank in buffers]
        yield f"  long defined[] = {{{', '.join(ends)}}};  // the rest may hold anything"
        is_judged = f"{place} < defined[rank] && "
    yield f"  for (long i = 0; i < {places}; i++)"
    yield f"    if ({is_judged}!same(got[i], expected[i]) && wrong++ < 3) {{"
    yield f'      printf("rank %d, round %d, receive buffer[%ld]:", rank, round, {place} - RECV);'
    yield '      show("expected", expected[i]), show("but got", got[i]), puts("");'
    yield "    }"
    yield f"  alarm({seconds});"
    yield "}"
    if case.form == "persistent":
        yield f"{each}MPI_Request_free({request});"
    yield "MPI_Finalize();"
    yield "return wrong > 0;"
