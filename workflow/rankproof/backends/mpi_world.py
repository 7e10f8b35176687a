"""The ranks that an MPI launcher started."""

from collections.abc import Sequence
from pathlib import Path
from typing import Any

from mpi4py import MPI

from rankproof.backends.base import World
from rankproof.model.machine import mapped_files


def split(comm: MPI.Intracomm, members: Sequence[int]) -> MPI.Intracomm | None:
    """In the order of `members`."""
    part = comm.Split(0, members.index(comm.rank)) if comm.rank in members else comm.Split(MPI.UNDEFINED)
    return MPI.Intracomm(part) if part else None


def unlink_mpich_segments() -> None:
    """The embedded MPICH keeps their names until it ends well, so each crash would leave a file in /dev/shm."""
    MPI.COMM_WORLD.Barrier()  # every rank has mapped them
    for path in mapped_files():
        if path.startswith("/dev/shm/mpich_shm_"):
            Path(path).unlink(missing_ok=True)


class MpiWorld(World):
    def __init__(self, comm: MPI.Intracomm = MPI.COMM_WORLD) -> None:
        self._comm = comm
        self.rank, self.size = comm.rank, comm.size

    def exchange(self, value: Any) -> list[Any]:
        return self._comm.allgather(value)

    def subgroup(self, members: Sequence[int]) -> World | None:
        comm = split(self._comm, members)
        return MpiWorld(comm) if comm else None

    def close(self) -> None:
        MPI.Finalize()
