"""Starting MPI. Left to itself, mpi4py asks for MPI_THREAD_MULTIPLE, which makes small calls several times slower."""

import mpi4py


def load_mpi() -> str:
    """Load the library without starting it. Returns the file of mpi4py's that is linked to it."""
    mpi4py.rc(initialize=False, finalize=True)
    from mpi4py import MPI

    return MPI.__file__


def start_mpi(thread_level: str = "single") -> None:
    """Call this before anything else imports mpi4py.MPI."""
    load_mpi()
    from mpi4py import MPI

    if thread_level == "single":
        MPI.Init()
    else:
        MPI.Init_thread(getattr(MPI, f"THREAD_{thread_level.upper()}"))
