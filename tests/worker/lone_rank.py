"""One rank of a case, whose library is a function in NumPy that knows every rank's input."""

import numpy as np

from rankproof.backends.base import BoundCall, Communicator, World
from rankproof.backends.memory import host_array
from rankproof.native.checker import Span, make_data
from rankproof.native.executor import Executor
from rankproof.programs.of_cases import suite_program
from rankproof.toolchain.build import build
from rankproof.worker.checking.case_run import CaseRun, RankState
from rankproof.worker.checking.leaks import Growth
from rankproof.worker.checking.stages import run_in_stages
from rankproof.worker.progress import Progress


class OneOfMany(World):
    def __init__(self, rank, size):
        self.rank, self.size = rank, size

    def exchange(self, value):
        return [value] * self.size

    def subgroup(self, members):
        raise NotImplementedError


class Library(Communicator):
    def __init__(self, bind):
        self.bind = bind

    def bind(self, binding):
        raise NotImplementedError


def lone_run(case, bind, rank=1, iterations=4):
    """Returns the run and its state. `bind` gives a binding's BoundCall."""
    state = RankState(Executor(build("check")), rank, 1, Progress(), lambda *_: None)
    return CaseRun(suite_program(case, rank, 0, iterations), OneOfMany(rank, case.ranks), Library(bind), state), state


def record_of(case, library, rank=1, iterations=4, look=lambda _: Growth.NONE, soak_s=0):
    """`library(inputs, old_inputs)` gets every rank's input, of this call and the last, and returns what it writes."""

    def inputs(iteration):
        rows = np.empty((case.ranks, run.operation.layout.send_count), case.dtype)
        data, address = make_data(loop.recipe, run.program.seed, iteration), rows.ctypes.data
        for source in range(case.ranks):
            state.executor.checker.fill(data, Span(source, 0, 0, rows.shape[1]), address + source * rows.strides[0])
        return rows

    def bind(binding):
        def call():
            last = state.native.data.iteration
            result = np.asarray(library(inputs(last + 1), inputs(last)), case.dtype)
            host_array(binding.memory.address + binding.recv_offset, result.nbytes)[:] = result.view(np.uint8)

        return BoundCall([call], call)

    run, state = lone_run(case, bind, rank, iterations)
    loop = run.program.loops[0]
    with run.memory(run.bytes_for(1)) as memory:
        run_in_stages(run, run.load(loop, memory), soak_s, lambda: look(run.outcome.calls))
    return run.outcome.record()
