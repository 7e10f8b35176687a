"""A few more checked calls of a case, each made in a way that plain iterations never are."""

import time
from dataclasses import replace

from rankproof.backends.base import Memory, Step, in_turn
from rankproof.model.dtypes import is_float
from rankproof.worker.bench import Bench
from rankproof.worker.slot import as_one_operation
from rankproof.worker.trial import Trial

_BURST_CALLS, _BURST_BYTES = 4, 64 * 1024**2
_LATE_S = 0.001
_ROUNDING_OPS = ("sum", "prod", "avg")
_MOST_INEXACT_TERMS = 2**24  # every rank draws the random data of all


def burst_calls(bench: Bench) -> int:
    return bench.slots_within(_BURST_BYTES, _BURST_CALLS)


def check_conditions(trial: Trial, bench: Bench, memory: Memory) -> None:
    """The memory has a slot for each of `burst_calls`."""
    case, group = bench.case, bench.group
    for name, communicator in bench.relatives().items():
        slot = bench.slot(memory, name, on=communicator)
        trial.check([slot], slot.operation.run)
    if case.collective == "barrier":  # its own check keeps each rank back, and it has no buffers
        return

    slot = bench.slot(memory, "after_barrier")
    trial.check([slot], slot.operation.run_timed)

    if burst_calls(bench) > 1:
        slots = bench.slots(memory, burst_calls(bench), "burst")
        trial.check(slots, as_one_operation(slots).run)

    if group.size > 1:
        slot = bench.slot(memory, "late_rank")
        for late in (case.root, (case.root - 1) % group.size):
            trial.check([slot], in_turn([_dawdling(group.rank == late), slot.operation.run]))

    if not case.in_place:
        slot = bench.slot(memory, "misaligned", skew=1)
        trial.check([slot], slot.operation.run)

    if memory.remap():
        slot = bench.slot(memory, "remapped")
        trial.check([slot], slot.operation.run)


def _dawdling(is_late: bool) -> Step | None:
    return (lambda: time.sleep(_LATE_S)) if is_late else None


def check_agreement(trial: Trial, bench: Bench) -> None:
    """Exact data gives the same bits in any order, so it cannot show ranks that each reduce in their own."""
    case = bench.case
    rounds = case.is_plain and case.collective == "all_reduce" and is_float(case.dtype) and case.op in _ROUNDING_OPS
    if rounds and case.data == "exact" and case.count * case.group_size <= _MOST_INEXACT_TERMS:
        trial.use_data("random")
        with bench.memory(1, for_case=replace(case, data="random")) as memory:
            slot = bench.slot(memory, "inexact")
            trial.check([slot], slot.operation.run)
            del slot
