"""A user's MPI program, tied to one library by its RPATH."""

import subprocess
from pathlib import Path

_SOURCE = "#include <mpi.h>\nint main() { MPI_Init(0, 0); return MPI_Finalize(); }"


def build_program(program, library, *flags):
    folder = Path(library).parent
    linking = ["-xnone", library, f"-Wl,--disable-new-dtags,-rpath,{folder}"]
    command = ["cc", f"-I{folder.parent}/include", *flags, "-xc", "-", *linking, "-o", program]
    subprocess.run(command, input=_SOURCE, text=True, check=True)
    return program
