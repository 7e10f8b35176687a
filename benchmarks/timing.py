"""Whether rankproof's time for an MPI call is what a C program gets, and how it stands to IMB's.

python -m benchmarks.timing [--launches N] [--rounds N] [--mpi NAME] [--sizes BYTES...]

It needs two idle cores. A launch has a speed of its own, so the C loop runs in the same ranks, in turn with ours.
"""

import argparse
import json
import os
import re
import shlex
import subprocess
import sys
import tempfile
from pathlib import Path

import pandas as pd

from benchmarks.kernels.mpis import MPIS, REPO, Mpi
from benchmarks.support import (
    LAST_RELEASE,
    ROOT,
    build_in,
    environment_for,
    hardware,
    out_folder,
    print_table,
    release,
    target,
)
from rankproof.model.case import PACINGS
from rankproof.model.common.units import format_size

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

    def _launch(self, *command: object, root: Path = ROOT) -> str:
        environment = environment_for(root) | self._mpi.environment
        environment |= {
            "PATH": os.pathsep.join([str(self._home / "bin"), os.environ["PATH"]]),
            "LD_LIBRARY_PATH": str(self._home / "lib"),
            "I_MPI_ROOT": str(self._home),
            "MPI4PY_LIBMPI": str(self._library),
            "OPENBLAS_NUM_THREADS": "1",
        }
        words = ["mpiexec", *self._mpi.options, "-n", "2", *map(str, command)]
        return subprocess.run(words, env=environment, stdout=subprocess.PIPE, text=True, check=True, timeout=600).stdout

    def paired(self, rounds: int, sizes: list[int], root: Path) -> pd.DataFrame:
        """Of the rankproof under `root`."""
        program, libraries = Path(__file__).with_name("timing_ranks.py"), (build_in(root, "check"), self._loop)
        with tempfile.TemporaryDirectory(dir=self._folder) as records:
            printed = self._launch(sys.executable, "-P", program, records, *libraries, rounds, *sizes, root=root)
        return pd.DataFrame(map(json.loads, printed.splitlines())).assign(library=self._mpi.label, is_now=root == ROOT)

    def imb(self, sizes: list[int]) -> pd.DataFrame:
        lengths = self._folder / "lengths.txt"
        lengths.write_text("".join(f"{size}\n" for size in sizes))
        printed = self._launch("IMB-MPI1", "Allreduce", "-msglen", lengths)
        return pd.DataFrame([{"bytes": int(size), "imb": float(time)} for size, time in _IMB_ROW.findall(printed)])


def print_pairs(pairs: pd.DataFrame) -> None:
    pairs = pairs.assign(ratio=pairs["ours"] / pairs["plain"])
    now, last = (
        pairs[pairs["is_now"] == is_now].groupby(["pacing", "library", "bytes"], sort=False).median()
        for is_now in (True, False)
    )
    medians = now.assign(last_ratio=last["ratio"]).reset_index()
    for pacing in PACINGS:
        rows = [
            (
                row["library"],
                format_size(row["bytes"]),
                f"{row['ours']:.2f}",
                f"{row['plain']:.2f}",
                f"{row['ratio']:.2f} ({row['last_ratio']:.2f})",
                target("at most 1.05", row["ratio"] <= 1.05),
            )
            for row in medians[medians["pacing"] == pacing].to_dict("records")
        ]
        header = ("library", "size", "rankproof, µs", "C loop, µs", f"median ratio ({LAST_RELEASE})", "target")
        print_table(f"all_reduce on 2 ranks, {pacing}", header, rows)


def print_imb(pairs: pd.DataFrame, imb: pd.DataFrame) -> None:
    ours = pairs[pairs["library"] == "Intel MPI"].pivot_table("ours", "bytes", "pacing", aggfunc="median")
    table = ours[list(PACINGS)].join(imb.groupby("bytes").median())
    rows = [(format_size(size), *(f"{time:.2f}" for time in table.loc[size])) for size in table.index]
    print_table("all_reduce on 2 ranks of Intel MPI, µs", ("size", *PACINGS, "IMB's t_max"), rows)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("--launches", type=int, default=3)
    parser.add_argument("--rounds", type=int, default=4, help="of each launch")
    parser.add_argument("--mpi", action="append", choices=[mpi.name for mpi in MPIS], help="all by default")
    parser.add_argument("--sizes", type=int, nargs="+", default=SIZES)
    options = parser.parse_args()
    print(hardware())
    folder, paired, imb = out_folder("timing"), [], []
    for mpi in MPIS:
        if options.mpi and mpi.name not in options.mpi:
            continue
        site = Site(mpi, folder)
        for _ in range(options.launches):
            paired += [site.paired(options.rounds, options.sizes, root) for root in (ROOT, release(LAST_RELEASE))]
            if mpi.name == "intel":
                imb.append(site.imb(options.sizes))
    pairs = pd.concat(paired)
    pairs.to_csv(folder / "pairs.csv", index=False)
    print_pairs(pairs)
    if imb:
        print_imb(pairs[pairs["is_now"]], pd.concat(imb))


if __name__ == "__main__":
    main()
