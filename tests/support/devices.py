"""Ranks of a device library as threads, each on a device of its own."""

from concurrent.futures import ThreadPoolExecutor

from rankproof.backends.threads import ThreadWorld
from rankproof.native.kernels import KernelComm, KernelLibrary


def on_threads(library, ranks, body, *, timeout_s=60):
    """What `body(comm)` returns on each rank, or the exception that the rank met."""
    kernels = KernelLibrary(library)

    def play(world):
        comm = KernelComm(kernels, world.rank, ranks, world.exchange, timeout_s=timeout_s, local_rank=world.rank)
        try:
            return body(comm)
        finally:
            world.exchange(None)
            comm.close()

    with ThreadPoolExecutor(ranks) as pool:
        return [job.exception() or job.result() for job in [pool.submit(play, w) for w in ThreadWorld.create(ranks)]]
