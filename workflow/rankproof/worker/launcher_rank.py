"""The rank that a launcher has given this process."""

import os

# The innermost launcher first: srun's variables are also set around an mpiexec or a torchrun.
_MPI_RANK = ("OMPI_COMM_WORLD_RANK", "PMI_RANK", "PMIX_RANK", "PALS_RANKID", "SLURM_PROCID")


def rank_from_launcher(*, is_torch: bool) -> int:
    """Known before the library starts, so that a rank that hangs or dies in starting it has a name."""
    names = ("RANK", *_MPI_RANK) if is_torch else _MPI_RANK
    return next((int(os.environ[name]) for name in names if name in os.environ), 0)
