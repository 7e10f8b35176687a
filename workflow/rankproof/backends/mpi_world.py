"""The ranks that an MPI launcher started."""

from collections.abc import Sequence
from typing import Any

from mpi4py import MPI

from rankproof.backends.base import World


def split(comm: MPI.Intracomm, members: Sequence[int]) -> MPI.Intracomm | None:
    part = comm.Split(0 if comm.rank in members else MPI.UNDEFINED, comm.rank)
    return MPI.Intracomm(part) if part else None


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
