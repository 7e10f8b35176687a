"""A rank of benchmarks/timing.py. It times each case as a run does, in turn with the plain C loop.

python -m benchmarks.timing_ranks CHECK_LIBRARY LOOP_LIBRARY ROUNDS SIZE...
"""

import ctypes
import json
import sys
import time
from itertools import product
from pathlib import Path

from rankproof.backends.base import Context
from rankproof.backends.mpi_start import start_mpi
from rankproof.model.backends import BACKENDS
from rankproof.model.case import PACINGS, Case
from rankproof.model.launch import Effort, Launch
from rankproof.worker.node import settle
from rankproof.worker.progress import Progress
from rankproof.worker.session import Session

_TIMING_S = Effort().timing_s


def main(check: str, loop: str, rounds: int, sizes: list[int]) -> None:
    start_mpi()
    from rankproof.backends.mpi import MpiBackend
    from rankproof.backends.mpi_world import MpiWorld

    world = MpiWorld()
    node = settle(world, whole_process=True)
    backend = MpiBackend(Context(BACKENDS["mpi"], world, None, node.local_rank, node.threads, 60.0, Path(check)))
    effort = Effort(iterations=2)
    launch = Launch("timing", "mpi", world.size, effort=effort, libraries={"check": check})
    session = Session(launch, backend, node, Progress(), lambda *_: None)
    plain_loop = ctypes.CDLL(loop).plain_loop
    plain_loop.restype = ctypes.c_double

    def ours(case: Case) -> float:
        record = session.run(case)
        assert record["status"] == "PASS", record
        return float(record["slowest_us"])

    def plain(case: Case) -> float:
        batch = 1 if case.pacing == "isolated" else min(20, 128 * 2**20 // (2 * case.bytes + 1024))
        started = time.perf_counter()
        plain_loop(case.count, batch, 1)  # three samples, with the warm-up
        sample_s = max(world.exchange(time.perf_counter() - started)) / 3
        return float(plain_loop(case.count, batch, max(5, min(1000 // batch, int(_TIMING_S / sample_s)))))

    for turn, pacing, size in product(range(rounds), PACINGS, sizes):
        case = Case("mpi", "all_reduce", world.size, size // 4, op="sum", pacing=pacing)
        times = {timer.__name__: timer(case) for timer in ((ours, plain) if turn % 2 else (plain, ours))}
        if world.rank == 0:
            print(json.dumps({"pacing": pacing, "bytes": size, **times}), flush=True)
    session.close()
    world.close()


if __name__ == "__main__":
    main(sys.argv[1], sys.argv[2], int(sys.argv[3]), [int(size) for size in sys.argv[4:]])
