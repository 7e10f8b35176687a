"""A rank of `rankproof demo`: it runs each all_gather and saves what it received, for the command to judge.

python -m mpi4py -m rankproof.worker.demo LIBRARY FOLDER
"""

import sys
from pathlib import Path

import numpy as np

from rankproof.backends.mpi_start import start_mpi
from rankproof.model.demo import ALGORITHMS, COUNT, received_file, sent_by
from rankproof.model.site.machine import usable_cores
from rankproof.native.kernels import KernelComm, KernelLibrary, make_call

_TIMEOUT_S = 30.0


def main(library: Path, folder: Path) -> None:
    start_mpi()
    from rankproof.backends.mpi_world import MpiWorld

    world = MpiWorld()
    rank, threads = world.rank, usable_cores() // world.size
    comm = KernelComm(
        KernelLibrary(library), rank, world.size, world.exchange, timeout_s=_TIMEOUT_S, local_rank=rank, threads=threads
    )
    sent = np.array(sent_by(rank), np.int32)
    send = comm.allocate(sent.nbytes * (1 + world.size))
    recv = send + sent.nbytes
    for algorithm in ALGORITHMS:
        received = np.full(COUNT * world.size, -1, np.int32)
        comm.copy_in(send, sent.ctypes.data, sent.nbytes)
        comm.copy_in(recv, received.ctypes.data, received.nbytes)
        comm.run(make_call("all_gather", send, recv, COUNT, dtype="int32", algorithm=algorithm, registered=True))
        comm.copy_out(received.ctypes.data, recv, received.nbytes)
        received.tofile(received_file(folder, algorithm, rank))
    comm.free(send)
    comm.close()


if __name__ == "__main__":
    main(Path(sys.argv[1]), Path(sys.argv[2]))
