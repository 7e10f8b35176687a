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
from rankproof.backends.base import Binding, Operation, World, host_memory
from rankproof.model.case import Case
from rankproof.model.layout import layout_of
from rankproof.native.checker import Checker, make_data
from rankproof.toolchain.build import build
from rankproof.worker.arena import Arena
from rankproof.worker.slot import Examiner, PlainSlot
from tests.support.mailboxes import Post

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
    checker, collectives = Checker(build("check")), ("all_reduce", "all_gather", "all_to_all")
    rows = [
        [f"{ranks:,}", *(f"{_iteration_s(checker, collective, ranks) * 1e3:.1f} ms" for collective in collectives)]
        for ranks in RANK_COUNTS
    ]
    print_table("One rank's own work around a call of 1 MiB", ["Ranks", *collectives], rows)


def _iteration_s(checker: Checker, collective: str, ranks: int) -> float:
    case = Case("mpi", collective, ranks, 2**18, op="sum" if collective == "all_reduce" else "")
    layout, data = layout_of(case, 1), make_data(case.dtype, case.op, ranks)
    arena = Arena(case, layout, 1)
    binding = Binding(case, layout, host_memory(arena.size_bytes), arena.send_offset, arena.recv_offset)
    slot = PlainSlot(binding, arena, Operation(lambda: None, lambda: None), 1, Examiner(checker, 0, 1, lambda: None))
    times = []
    for _ in range(5):
        started = time.perf_counter()
        slot.prepare(data)
        prepared = time.perf_counter()
        slot.output.fill(data)  # as a right library would
        filled = time.perf_counter()
        if slot.judge(data)[1]:
            sys.exit(f"a right {collective} on {ranks} ranks was found wrong")
        times.append(prepared - started + time.perf_counter() - filled)
    return min(times)


if __name__ == "__main__":
    run_parts(__doc__, whole_runs, meetings, one_rank)
