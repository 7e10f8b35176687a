"""A case as a Python program that needs only torch."""

from rankproof.model.backends import BACKENDS
from rankproof.model.buffers import packed_buffers
from rankproof.model.case import Case
from rankproof.model.elements import ELEMENTS, Kind
from rankproof.model.layout import layout_of
from rankproof.model.work import CALLS_AT_ONCE, Reproducing

FILE_NAME, COMMENT = "reproducer.py", "#"
_MARGIN, _ROUNDS = 64, 10
_DEVICES = {"host": "cpu", "cuda": "cuda", "ascend": "npu"}
# The function of torch.distributed, and its arguments before `group`.
_CALLS = {
    "all_gather": ("all_gather_into_tensor", "recv, send"),
    "all_reduce": ("all_reduce", "recv, {op}"),
    "reduce_scatter": ("reduce_scatter_tensor", "recv, send, {op}"),
    "broadcast": ("broadcast", "recv, {root}"),
    "reduce": ("reduce", "send, {root}, {op}"),
    "gather": (
        "gather",
        "send, list(recv.split_with_sizes(RECV_COUNTS[rank])) if rank == {group_root} else None, {root}",
    ),
    "scatter": (
        "scatter",
        "recv, list(send.split_with_sizes(SEND_COUNTS[rank])) if rank == {group_root} else None, {root}",
    ),
    "all_to_all": ("all_to_all_single", "recv, send"),
    "all_to_all_v": ("all_to_all_single", "recv, send, RECV_COUNTS[rank], SEND_COUNTS[rank]"),
    "send_recv": ("batch_isend_irecv", ""),
    "barrier": ("barrier", ""),
}
_ONLY_IN_PLACE, _NEVER_IN_PLACE = ("all_reduce", "broadcast", "reduce"), ("all_to_all", "all_to_all_v", "send_recv")
_COMBINE = {
    "sum": ("SUM", "torch.add"),
    "avg": ("AVG", "torch.add"),
    "prod": ("PRODUCT", "torch.mul"),
    "min": ("MIN", "torch.minimum"),
    "max": ("MAX", "torch.maximum"),
    "band": ("BAND", "torch.bitwise_and"),
    "bor": ("BOR", "torch.bitwise_or"),
    "bxor": ("BXOR", "torch.bitwise_xor"),
}


def can_show(case: Case) -> bool:
    """Not of our own library, nor of the uneven calls that it builds from others."""
    spec = BACKENDS[case.backend]
    return spec.world == "torch" and not spec.library and case.collective in _CALLS


def call_name(case: Case) -> str:
    return f"torch.distributed.{_CALLS[case.collective][0]}"


def commands(case: Case) -> list[str]:
    return [f"torchrun --standalone --nproc-per-node {case.ranks} {FILE_NAME}"]


def _inputs(case: Case) -> str:
    """Small whole numbers, so that every result is exact in every dtype."""
    if case.data == "special":
        unit = "1.0" if case.op == "prod" else "torch.finfo(DTYPE).tiny * torch.finfo(DTYPE).eps"
        return f"torch.tensor([0.0, -0.0, {unit}, torch.inf], dtype=torch.float64)[h % 4]"
    if case.op == "prod":
        return f"torch.where((i + rank) % {case.group_size} == 0, 2 + h % 3, 1)"
    element, ranks = ELEMENTS[case.dtype], case.group_size
    if element.kind == Kind.BOOL:
        return "h % 2"
    values, largest = (f"h % 2 * {ranks}", ranks) if case.op == "avg" else ("h % 7", 6)
    room = max(1, 2**element.digits // largest)  # for so many terms
    return f"{values} * ((i + rank) % {ranks} < {room})" if case.op in ("sum", "avg") and room < ranks else values


def _call(case: Case) -> str:
    function, arguments = _CALLS[case.collective]
    if case.collective == "send_recv":
        moves = "dist.P2POp(dist.irecv, recv, FROM[rank], group), dist.P2POp(dist.isend, send, TO[rank], group)"
        return f"works += dist.batch_isend_irecv([{moves}])"
    op = f"dist.ReduceOp.{_COMBINE[case.op][0]}" if case.op else ""
    words = [arguments.format(op=op, root=case.members[case.root], group_root=case.root), "group=group"]
    call = f"dist.{function}({', '.join(filter(None, words))}"
    return f"works.append({call}, async_op=True))" if case.form == "nonblocking" else f"{call})"


def source(case: Case, seconds: int) -> str:
    ranks, name = case.group_size, case.collective
    layouts = [layout_of(case, rank) for rank in range(ranks)]
    in_place = name in _ONLY_IN_PLACE or (case.in_place and name not in _NEVER_IN_PLACE)
    first = _MARGIN + case.offset
    sends = [(first + layout.send_start * in_place, layout.send_count) for layout in layouts]
    recvs = [
        (first + (layout.recv_start if in_place else case.count + _MARGIN), layout.recv_count) for layout in layouts
    ]
    results = [
        [
            (block.sources[0], block.sources[-1], block.first, block.length)
            for block in packed_buffers(layout, rank, ranks).outputs
        ]
        for rank, layout in enumerate(layouts)
    ]
    call, device = _call(case), _DEVICES[BACKENDS[case.backend].family]
    tables = {
        "SEND_COUNTS": [list(layout.send_counts) for layout in layouts],
        "RECV_COUNTS": [list(layout.recv_counts) for layout in layouts],
        "FROM": [case.members[layout.recv_from] for layout in layouts],
        "TO": [case.members[layout.send_to] for layout in layouts],
    }
    extra = "".join(f"{table} = {values}\n" for table, values in tables.items() if f"{table}[" in call)
    result = f"reduce({_COMBINE[case.op][1]}, parts)" if case.op else "parts[0]"
    # The other ranks of a reduce may be left with partial results.
    is_judged = f" and rank == {case.root}" if name == "reduce" else ""
    imports = "import torch_npu  # noqa: F401\n" if device == "npu" else ""
    placing = "" if device == "cpu" else f'torch.{device}.set_device(int(os.environ["LOCAL_RANK"]))\n'
    return f'''import os
import signal
from functools import reduce

import torch
import torch.distributed as dist
{imports}
RANKS, MEMBERS, DTYPE, STRIDE = {case.ranks}, {list(case.members)}, torch.{case.dtype}, {2 if case.strided else 1}
# By rank: where the two tensors lie in one array, and how long they are.
SEND, RECV, PLACES = {sends}, {recvs}, {first + 2 * (case.count + _MARGIN)}
# By rank: each part of the result is the input of ranks `a` to `b`, from index `first` on: (a, b, first, length).
RESULTS = {results}
{extra}

def inputs(rank, first, length, salt):
    i = torch.arange(first, first + length)
    h = (i * 7919 + rank * 104729 + salt * 1299709) ** 2 % 65521
    return {_inputs(case)}


def tensor_in(array, place, length):
    return array[::STRIDE][place : place + length]


{placing}dist.init_process_group("{case.backend}")
assert dist.get_world_size() == RANKS, f"start {{RANKS}} ranks"
group, wrong = dist.new_group(MEMBERS), 0
print("{Reproducing.BEGINS}", flush=True)
for turn in range({_ROUNDS} if dist.get_rank() in MEMBERS else 0):
    signal.alarm({seconds})  # a hang ends in SIGALRM
    rank, works, pairs = dist.get_rank(group), [], []
    for salt in range(turn * 10, turn * 10 + {CALLS_AT_ONCE if case.pacing == "back_to_back" else 1}):
        got = torch.full([PLACES * STRIDE], 8 + 2 * rank).to("{device}", DTYPE)
        send, recv = tensor_in(got, *SEND[rank]), tensor_in(got, *RECV[rank])
        send.copy_(inputs(rank, 0, len(send), salt))
        expected, place = got.clone(), RECV[rank][0]
        for a, b, first, length in RESULTS[rank]:
            parts = [inputs(source, first, length, salt) for source in range(a, b + 1)]
            tensor_in(expected, place, length).copy_({result}{f" / {ranks}" if case.op == "avg" else ""})
            place += length
        pairs.append((got, expected))
        {call}
    for work in reversed(works):
        work.wait()
    for got, expected in pairs:
        for i in (got != expected).logical_and(expected == expected).nonzero()[:3, 0].tolist():
            if not turn or not wrong:
                print(f"rank {{rank}}, array[{{i}}]: expected {{expected[i]}} but got {{got[i]}}", flush=True)
            wrong += 1
signal.alarm(0)
dist.destroy_process_group()
raise SystemExit(1 if wrong{is_judged} else 0)
'''
