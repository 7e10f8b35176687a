"""Whether rankproof's time for an MPI call is what a C program gets, and how it stands to IMB's.

python -m benchmarks.timing [--launches N] [--rounds N] [--mpi NAME]

It needs two idle cores. A launch has a speed of its own, so the C loop runs in the same ranks, in turn with ours.
"""

import argparse
import json
import os
import re
import shlex
import subprocess
import sys
from pathlib import Path

import pandas as pd

from benchmarks.kernels.mpis import MPIS, REPO, Mpi
from benchmarks.support import hardware, out_folder, print_table, target
from rankproof.model.case import PACINGS
from rankproof.model.units import format_size
from rankproof.toolchain.build import build

SIZES = (8, 64, 1024, 4096, 32 * 1024, 256 * 1024, 1024**2, 4 * 1024**2)
_IMB_ROW = re.compile(r"^ *(\d+) +\d+ +[\d.]+ +([\d.]+) +[\d.]+$", re.MULTILINE)  # bytes and t_max


class Site:
    """One MPI, and the C loop built for it."""

    def __init__(self, mpi: Mpi, folder: Path) -> None:
        self._mpi, self._folder = mpi, folder
        fetched = subprocess.run([REPO / ".ci/fetch-mpis", mpi.name], stdout=subprocess.PIPE, text=True, check=True)
        self._home = Path(fetched.stdout.strip())
        self._library = next((self._home / "lib").glob("libmpi.so.[14][20]"))
        self._loop = folder / f"loop-{mpi.name}.so"
        compiler = [*shlex.split(os.environ.get("CC") or "cc"), "-O3", "-march=native", "-shared", "-fPIC"]
        source = Path(__file__).with_name("timing_loop.c")
        subprocess.run([*compiler, "-I", self._home / "include", source, self._library, "-o", self._loop], check=True)

    def _launch(self, *command: object) -> str:
        environment = os.environ | self._mpi.environment
        environment |= {
            "PATH": os.pathsep.join([str(self._home / "bin"), os.environ["PATH"]]),
            "LD_LIBRARY_PATH": str(self._home / "lib"),
            "I_MPI_ROOT": str(self._home),
            "MPI4PY_LIBMPI": str(self._library),
            "OPENBLAS_NUM_THREADS": "1",
        }
        words = ["mpiexec", *self._mpi.options, "-n", "2", *map(str, command)]
        return subprocess.run(words, env=environment, stdout=subprocess.PIPE, text=True, check=True, timeout=600).stdout

    def paired(self, rounds: int) -> pd.DataFrame:
        printed = self._launch(
            sys.executable, "-m", "benchmarks.timing_ranks", build("check"), self._loop, rounds, *SIZES
        )
        return pd.DataFrame(map(json.loads, printed.splitlines())).assign(library=self._mpi.label)

    def imb(self) -> pd.DataFrame:
        lengths = self._folder / "lengths.txt"
        lengths.write_text("".join(f"{size}\n" for size in SIZES))
        printed = self._launch("IMB-MPI1", "Allreduce", "-msglen", lengths)
        return pd.DataFrame([{"bytes": int(size), "imb": float(time)} for size, time in _IMB_ROW.findall(printed)])


def print_pairs(pairs: pd.DataFrame) -> None:
    pairs = pairs.assign(ratio=pairs["ours"] / pairs["plain"], gap=pairs["ours"] - pairs["plain"])
    medians = pairs.groupby(["pacing", "library", "bytes"], sort=False).median().reset_index()
    for pacing in PACINGS:
        rows = [
            (
                row["library"],
                format_size(row["bytes"]),
                f"{row['ours']:.2f}",
                f"{row['plain']:.2f}",
                f"{row['ratio'] - 1:+.0%}",
                target("within 10% or 0.1 µs", abs(row["ratio"] - 1) <= 0.1 or abs(row["gap"]) <= 0.1),
            )
            for row in medians[medians["pacing"] == pacing].to_dict("records")
        ]
        header = ("library", "size", "rankproof, µs", "C loop, µs", "median of the pairs", "target")
        print_table(f"all_reduce on 2 ranks, {pacing}", header, rows)


def print_imb(pairs: pd.DataFrame, imb: pd.DataFrame) -> None:
    ours = pairs[pairs["library"] == "Intel MPI"].pivot_table("ours", "bytes", "pacing", aggfunc="median")
    table = ours[list(PACINGS)].join(imb.groupby("bytes").median())
    rows = [(format_size(size), *(f"{time:.2f}" for time in table.loc[size])) for size in SIZES]
    print_table("all_reduce on 2 ranks of Intel MPI, µs", ("size", *PACINGS, "IMB's t_max"), rows)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("--launches", type=int, default=3)
    parser.add_argument("--rounds", type=int, default=4, help="of each launch")
    parser.add_argument("--mpi", action="append", choices=[mpi.name for mpi in MPIS], help="all by default")
    options = parser.parse_args()
    print(hardware())
    folder, paired, imb = out_folder("timing"), [], []
    for mpi in MPIS:
        if options.mpi and mpi.name not in options.mpi:
            continue
        site = Site(mpi, folder)
        for _ in range(options.launches):
            paired.append(site.paired(options.rounds))
            if mpi.name == "intel":
                imb.append(site.imb())
    pairs = pd.concat(paired)
    pairs.to_csv(folder / "pairs.csv", index=False)
    print_pairs(pairs)
    if imb:
        print_imb(pairs, pd.concat(imb))


if __name__ == "__main__":
    main()
