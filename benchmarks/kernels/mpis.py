"""The three MPIs: fetching them, building the shim for each, and launching it."""

import csv
import os
import shlex
import subprocess
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from pathlib import Path

HERE = Path(__file__).resolve().parent
REPO = HERE.parents[1]


@dataclass(frozen=True)
class Mpi:
    name: str  # as .ci/fetch-mpis knows it
    label: str
    options: tuple[str, ...] = ()
    environment: dict[str, str] = field(default_factory=dict)
    yielding: dict[str, str] = field(default_factory=dict)  # makes a waiting rank give up its core


# No setting makes it yield reliably. On shared cores its barrier takes whole time slices from every contender.
MPICH = Mpi("mpich", "MPICH")
MPIS = (
    MPICH,
    Mpi(
        "openmpi",
        "Open MPI",
        ("--allow-run-as-root", "--oversubscribe", "--bind-to", "none", "--mca", "osc", "sm"),
        {"OMPI_MCA_mpi_yield_when_idle": "0"},
        {"OMPI_MCA_mpi_yield_when_idle": "1"},
    ),
    Mpi(
        "intel",
        "Intel MPI",
        environment={"I_MPI_FABRICS": "shm"},
        yielding={"I_MPI_THREAD_YIELD": "2", "I_MPI_SPIN_COUNT": "1"},
    ),
)


@dataclass(frozen=True)
class Sweep:
    ranks: int
    collectives: Sequence[str]
    sizes: Sequence[int]
    outputs: str = "kept"  # or "read": see shim.cpp
    turn_ms: float = 3


class Shim:
    """shim.cpp, built for one MPI. `kernels` has each library by the prefix of its contenders."""

    def __init__(self, mpi: Mpi, kernels: dict[str, Path], folder: Path) -> None:
        self.mpi = mpi
        self._kernels = [f"{prefix}={path}" for prefix, path in kernels.items()]
        fetched = subprocess.run([REPO / ".ci/fetch-mpis", mpi.name], stdout=subprocess.PIPE, text=True, check=True)
        self._home = Path(fetched.stdout.strip())
        self._program = folder / f"shim-{mpi.name}"
        compiler = [*shlex.split(os.environ.get("CXX") or "c++"), "-std=c++17", "-O3", "-march=native"]
        warnings = ["-Wall", "-Wextra", "-Werror"]
        headers = ["-DMPICH_SKIP_MPICXX", "-isystem", self._home / "include", "-I", REPO / "kernels/include"]
        libraries = ["-ldl", f"-L{self._home / 'lib'}", "-lmpi", f"-Wl,-rpath,{self._home / 'lib'}"]
        subprocess.run([*compiler, *warnings, *headers, HERE / "shim.cpp", *libraries, "-o", self._program], check=True)

    def launch(self, sweep: Sweep) -> Iterator[dict[str, object]]:
        cores = sorted(os.sched_getaffinity(0))[:2]
        environment = {
            **os.environ,
            "PATH": os.pathsep.join([str(self._home / "bin"), os.environ["PATH"]]),
            "I_MPI_ROOT": str(self._home),
            "BENCHMARK_CORES": ",".join(map(str, cores)),
            **self.mpi.environment,
            **(self.mpi.yielding if sweep.ranks > len(cores) else {}),
        }
        work = [",".join(sweep.collectives), ",".join(map(str, sweep.sizes)), str(sweep.turn_ms), sweep.outputs]
        command = ["mpiexec", *self.mpi.options, "-n", str(sweep.ranks), str(self._program), *work, *self._kernels]
        done = subprocess.run(command, env=environment, stdout=subprocess.PIPE, text=True, check=True, timeout=900)
        for collective, size, contender, time_us in csv.reader(done.stdout.splitlines()):
            yield {
                "library": self.mpi.label,
                "ranks": sweep.ranks,
                "outputs": sweep.outputs,
                "collective": collective,
                "bytes": int(size),
                "contender": contender,
                "time_us": float(time_us),
            }
