"""The commands that build and start a reproducer."""

import os
import shlex
import sys
from pathlib import Path

from rankproof.launch.environment import with_variables
from rankproof.model.launch import Stack
from rankproof.model.work import Reproducing

# A packaged mpicc names the compiler that it was built with, which this machine may lack.
_COMPILER_CHOICES = ("MPICH_CC", "OMPI_CC", "I_MPI_CC")


def program_command(work: Reproducing, attempt: Path) -> tuple[str, ...]:
    source = attempt.absolute() / work.file_name
    return (sys.executable, "-P", str(source)) if source.suffix == ".py" else (str(source.with_suffix("")),)


def building_first(command: list[str], work: Reproducing, stack: Stack, attempt: Path) -> list[str]:
    """Against the very library that the ranks had."""
    source, library = attempt.absolute() / work.file_name, Path(stack.mpi_library)
    if source.suffix != ".c":
        return command
    mpicc = str(Path(stack.mpiexec).with_name("mpicc")) if stack.mpiexec else "mpicc"
    # Intel's mpicc knows its own folders only after its vars.sh.
    folders = [f"-I{Path(mpicc).parent.parent / 'include'}", f"-L{library.parent}"]
    compiler, *flags = [*stack.device_compiler, "-ccbin", mpicc] if stack.device_compiler else [mpicc]
    linking = [f"-l:{library.name}", "-lm", "-Xlinker", f"-rpath={library.parent}"]
    words = [compiler, "-O2", str(source), "-o", str(source.with_suffix("")), *flags, *folders, *linking]
    build = [*stack.container, *with_variables(dict.fromkeys(_COMPILER_CHOICES, os.environ.get("CC", "cc")), words)]
    return ["sh", "-c", f'{shlex.join(build)} && exec "$@"', "sh", *command]
