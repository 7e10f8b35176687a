"""Runs the sweeps, prints the tables, and writes the CSV and the chart."""

import sys
from pathlib import Path
from tempfile import TemporaryDirectory

import click
import pandas as pd

from benchmarks.kernels import figures
from benchmarks.kernels.chart import write_chart
from benchmarks.kernels.mpis import MPIS, Shim, Sweep
from benchmarks.support import build_in, first_release, hardware, out_folder
from rankproof.toolchain.build import build

COLLECTIVES = tuple(figures.TARGETS)
SIZES = [1 << power for power in range(6, 27)]
MAIN = Sweep(2, COLLECTIVES, SIZES)
OUTPUTS_READ = Sweep(2, COLLECTIVES, SIZES[:-2:3], outputs="read")
CROWDED = [Sweep(ranks, COLLECTIVES, SIZES[:-4:3]) for ranks in (4, 8)]


def measure(launches: int) -> pd.DataFrame:
    rows = []
    with TemporaryDirectory() as folder:
        kernels = {"": build("host"), figures.FIRST: build_in(first_release(), "host")}
        shims = [Shim(mpi, kernels, Path(folder)) for mpi in MPIS]
        for launch in range(launches):
            print(f"launch {launch + 1} of {launches}", file=sys.stderr)
            for sweep in [MAIN, OUTPUTS_READ, *CROWDED] if launch % 2 == 0 else [MAIN]:
                racing = [shim for shim in shims if shim.mpi.yielding or sweep not in CROWDED]
                rows += [row | {"launch": launch} for shim in racing for row in shim.launch(sweep)]
    return pd.DataFrame(rows)


@click.command()
@click.option("--launches", default=3, type=click.IntRange(1), help="Of each MPI; side sweeps join every other one.")
def main(launches: int) -> None:
    """Time the host kernels against three MPIs, in float32, on two cores."""
    rows, out = measure(launches), out_folder("kernels")
    rows.to_csv(out / "times.csv", index=False)

    def times(sweep: Sweep) -> pd.DataFrame:
        return figures.side_by_side(rows[(rows["ranks"] == sweep.ranks) & (rows["outputs"] == sweep.outputs)])

    print(f"{hardware()}; float32; {launches} launches of each MPI")
    figures.print_means("Lead over the fastest MPI: 2 ranks, 64 B to 64 MiB", times(MAIN), with_targets=True)
    figures.print_sizes(times(MAIN), SIZES[::5])
    figures.print_floors(times(MAIN), rows.loc[rows["contender"] == "round_trip", "time_us"])
    figures.print_against_mpich(times(MAIN))
    title = "The lead when each rank reads its output between calls: 2 ranks, 64 B to 16 MiB"
    figures.print_means(title, times(OUTPUTS_READ), with_targets=False)
    figures.print_crowded({sweep.ranks: times(sweep) for sweep in CROWDED})
    write_chart(times(MAIN), f"Two ranks, float32: {hardware()}", out / "chart.html")
    print(f"\nEvery launch's medians are in {out / 'times.csv'}, and the chart is {out / 'chart.html'}.")


if __name__ == "__main__":
    main()
