"""The ranks that an MPI launcher started."""

from collections.abc import Sequence
from pathlib import Path

from mpi4py import MPI

from rankproof.backends.tree import Link, TreeWorld
from rankproof.model.site.machine import mapped_files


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


class _MpiLink(Link):
    def __init__(self, comm: MPI.Intracomm) -> None:
        self._comm = comm.Dup()  # so that no receive of a case takes our messages

    def send(self, message: bytes, peer: int) -> None:
        self._comm.Send(message, peer)

    def receive(self, peer: int) -> bytes:
        self._comm.Probe(peer, status=(status := MPI.Status()))
        self._comm.Recv(message := bytearray(status.Get_count()), peer)
        return bytes(message)


class MpiWorld(TreeWorld):
    def __init__(self, comm: MPI.Intracomm = MPI.COMM_WORLD) -> None:
        super().__init__(_MpiLink(comm), range(comm.size), comm.rank)

    def close(self) -> None:
        MPI.Finalize()
