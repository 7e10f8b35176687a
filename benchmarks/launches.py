"""What grows with the rank count in a launch, up to 16,384 simulated ranks: `python -m benchmarks.launches`."""

import json
import os
import shutil
import subprocess
import sys
import time
from pathlib import Path

import numpy as np

from benchmarks.simulated_ranks import hung_rank
from benchmarks.support import ROOT, out_folder, print_table, run_parts
from rankproof.backends.base import Binding, BoundCall, Communicator, World
from rankproof.backends.threads import ThreadWorld
from rankproof.model.case import Case
from rankproof.native.checker import Data, Span
from rankproof.native.executor import Executor
from rankproof.programs.of_cases import brief_program
from rankproof.toolchain.build import build
from rankproof.worker.checking.case_run import CaseRun, RankState
from rankproof.worker.progress import Progress
from tools.simulation.mailboxes import Post

RANK_COUNTS = (1024, 4096, 16_384)
RANKS_PER_NODE, CASES = 8, 20


def whole_runs() -> None:
    """`rankproof run` as it is, but for the ranks: one hangs, and the rest of the cases pass after the restart."""
    rows = []
    for ranks in RANK_COUNTS:
        shutil.rmtree(out_folder("launches"))
        folder = out_folder("launches")
        started = time.perf_counter()
        run = subprocess.Popen(_command(folder, ranks), stdout=subprocess.DEVNULL)
        usage = os.wait4(run.pid, 0)[2]
        seconds = time.perf_counter() - started
        _require_the_hang(json.loads((folder / "results" / "summary.json").read_bytes()), ranks)
        processor_s = usage.ru_utime + usage.ru_stime
        rows.append([f"{ranks:,}", f"{seconds:.0f} s", f"{processor_s:.1f} s", f"{usage.ru_maxrss / 1024:.0f} MiB"])
    shutil.rmtree(folder)
    header = ["Ranks", "To the verdict", "Processor time", "Largest process"]
    print_table(f"A run of {CASES} cases in which one rank hangs, with `timeout: 5`", header, rows)


def _command(folder: Path, ranks: int) -> list[str | Path]:
    suite = {
        "backends": "mpi",
        "collectives": "all_reduce",
        "sizes": [2**power for power in range(6, 6 + CASES)],
        "nodes": ranks // RANKS_PER_NODE,
        "ranks_per_node": RANKS_PER_NODE,
        "launcher": [sys.executable, str(ROOT / "benchmarks" / "simulated_ranks.py"), "{ranks}"],
        "timeout": 5,
    }
    (folder / "config.yaml").write_text(json.dumps({"soc": "host", "suites": [suite]}))
    return [sys.executable, "-m", "rankproof", "run", "--config", folder / "config.yaml", "--out", folder / "results"]


def _require_the_hang(summary: dict, ranks: int) -> None:
    is_named = f"rank {hung_rank(ranks)} " in " ".join(summary["failure_reasons"][0])
    if not is_named or summary["counts"]["PASS"] != CASES - 1:
        sys.exit(f"the report does not hold what was planted: {summary}")


def meetings() -> None:
    """The side channel's own code, between threads."""

    def slowest_times(world: World) -> None:
        world.merge(np.full(1000, float(world.rank)), np.maximum)

    rows = []
    for ranks in RANK_COUNTS:
        post = Post()
        post.play(ranks, slowest_times)
        busiest = [max(post.messages.values()), f"{max(post.sent_bytes.values()) / 1024:.0f} KiB"]
        rows.append([f"{ranks:,}", *busiest, f"{post.sent_bytes.total() / 2**20:.0f} MiB"])
    header = ["Ranks", "Messages of the busiest rank", "Its bytes", "Bytes of all ranks"]
    print_table("A case's largest meeting: the slowest of 1,000 times", header, rows)


def one_rank() -> None:
    """Filling and checking, which no library takes part in."""
    collectives = ("all_reduce", "all_gather", "all_to_all")
    rows = [
        [f"{ranks:,}", *(f"{_iteration_s(collective, ranks) * 1e3:.1f} ms" for collective in collectives)]
        for ranks in RANK_COUNTS
    ]
    print_table("One rank's own work around a call of 1 MiB", ["Ranks", *collectives], rows)


class _Oracle(Communicator):
    """It writes the right result, and notes how long that took."""

    def __init__(self, state: RankState) -> None:
        self._state, self.seconds = state, 0.0

    def bind(self, binding: Binding) -> BoundCall:
        def write_results() -> None:
            started, data = time.perf_counter(), Data.from_buffer_copy(self._state.native.data)
            data.iteration += 1
            for at, length, _, rank, reduced, first in binding.operation.buffers.each[-1].results:
                address = binding.memory.address + binding.recv_offset + at * binding.operation.case.itemsize
                self._state.executor.checker.fill(data, Span(rank, reduced, first, length), address)
            self.seconds = time.perf_counter() - started

        return BoundCall([write_results], write_results)


def _iteration_s(collective: str, ranks: int) -> float:
    case = Case("mpi", collective, ranks, 2**18, op="sum" if collective == "all_reduce" else "")
    state = RankState(Executor(build("check")), 1, 1, Progress(), lambda *_: None)
    run = CaseRun(brief_program(case, 1, 0, 1), ThreadWorld.create(1)[0], oracle := _Oracle(state), state)
    times = []
    with run.memory(run.bytes_for(1)) as memory:
        loaded = run.load(run.program.loops[0], memory)
        for _ in range(5):
            started = time.perf_counter()
            run.run(loaded)
            times.append(time.perf_counter() - started - oracle.seconds)
    if run.outcome.record()["status"] != "PASS":
        sys.exit(f"a right {collective} on {ranks} ranks was found wrong")
    return min(times)


if __name__ == "__main__":
    run_parts(__doc__, whole_runs, meetings, one_rank)
