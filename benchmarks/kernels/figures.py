"""From the launches' rows to ratios against the fastest MPI, and the tables that show them."""

import pandas as pd
from scipy.stats import gmean

from benchmarks.kernels.mpis import MPICH
from benchmarks.support import FIRST_RELEASE, print_table, target

BUFFERS = ("registered", "ordinary")
FIRST = "first_"  # before the contenders of the first release
TARGETS = {  # geometric means, for each kind of buffer
    "all_reduce": (3.0, 1.5),
    "reduce_scatter": (2.0, 1.3),
    "all_gather": (1.5, 1.0),
    "broadcast": (1.3, 1.0),
    "all_to_all": (1.3, 1.0),
}
MPICH_TARGETS = {"all_reduce": 2.0, "all_gather": 1.3}  # at 1 MiB
MIB = 1 << 20
FLOOR_FROM, FLOOR_SHARE = 16 * MIB, 0.85


def size_label(size: int) -> str:
    return f"{size // MIB} MiB" if size >= MIB else f"{size // 1024} KiB" if size >= 1024 else f"{size} B"


def side_by_side(rows: pd.DataFrame) -> pd.DataFrame:
    """A row for each launch and size, with its contenders' times and their ratios.

    A virtual machine changes speed between launches, so a ratio is only ever taken within one.
    """
    keys = ["collective", "bytes", "library", "launch"]
    times = rows[rows["bytes"] > 0].pivot(index=keys, columns="contender", values="time_us")
    for kind in (*BUFFERS, *(FIRST + kind for kind in BUFFERS)):
        times[f"{kind}_ratio"] = times["mpi"] / times[kind]
    return times


def against_fastest(times: pd.DataFrame, kind: str) -> pd.DataFrame:
    """For each size, the MPI that leaves our kernels the smallest median lead, and that lead's range over launches."""
    by_library = times.groupby(["collective", "bytes", "library"]).agg(
        mpi_us=("mpi", "median"),
        our_us=(kind, "median"),
        ratio=(f"{kind}_ratio", "median"),
        low=(f"{kind}_ratio", "min"),
        high=(f"{kind}_ratio", "max"),
    )
    return by_library.loc[by_library.groupby(["collective", "bytes"])["ratio"].idxmin()].reset_index("library")


def print_means(title: str, times: pd.DataFrame, *, with_targets: bool) -> None:
    rows = []
    for column, kind in enumerate(BUFFERS):
        builds = against_fastest(times, kind), against_fastest(times, FIRST + kind)
        for collective, targets in TARGETS.items():
            ratios, first = (fastest.loc[collective]["ratio"] for fastest in builds)
            mean, lowest = gmean(ratios), ratios.min()
            rows.append([collective, kind, f"{mean:.2f}x", f"{lowest:.2f}x at {size_label(ratios.idxmin())}"])
            rows[-1].append(f"{gmean(first):.2f}x ({first.min():.2f}x)")
            if with_targets:
                rows[-1].append(target(f"mean {targets[column]:g}x", mean >= targets[column]))
                rows[-1].append(target("no size below 1x", lowest >= 1))
    header = ["collective", "buffers", "geometric mean", "lowest", f"{FIRST_RELEASE}: mean (lowest)"]
    header += ["target", "target"] if with_targets else []
    print_table(title, header, rows)


def print_sizes(times: pd.DataFrame, sizes: list[int]) -> None:
    fastest = {kind: against_fastest(times, kind) for kind in BUFFERS}
    rows = []
    for key in ((collective, size) for collective in TARGETS for size in sizes):
        lines = [fastest[kind].loc[key] for kind in BUFFERS]
        ours = [f"{line.our_us:,.2f} | {line.ratio:.2f}x ({line.low:.2f}-{line.high:.2f})" for line in lines]
        rows.append([key[0], size_label(key[1]), f"{lines[0].mpi_us:,.2f} ({lines[0].library})", *ours])
    header = ["collective", "size", "fastest MPI, us", "registered, us", "lead (range)", "ordinary, us", "lead (range)"]
    print_table("Some sizes at 2 ranks: medians, and the range over launches", header, rows)


def print_floors(times: pd.DataFrame, round_trips_us: pd.Series) -> None:
    rows = []
    for collective in TARGETS:
        large = times.loc[collective].query("bytes >= @FLOOR_FROM")
        rows.append([collective])
        for kind in BUFFERS:
            share = (large["copy"] / large[kind]).groupby("bytes").median().min()
            rows[-1] += [f"{share:.0%}", target(f"{FLOOR_SHARE:.0%}", share >= FLOOR_SHARE)]
    header = ["collective", "registered", "target", "ordinary", "target"]
    print_table("Speed as a share of a plain copy's, at the worst size from 16 MiB", header, rows)
    low, middle, high = round_trips_us.quantile([0, 0.5, 1])
    print(f"\nA flag's round trip between the two cores: {middle:.2f} us ({low:.2f}-{high:.2f} over launches).")


def print_against_mpich(times: pd.DataFrame) -> None:
    rows = []
    for collective, least in MPICH_TARGETS.items():
        medians = times.xs((collective, MIB, MPICH.label)).median()
        for kind in BUFFERS:
            ratio = medians[f"{kind}_ratio"]
            figures = [f"{medians['mpi']:.1f}", f"{medians[kind]:.1f}", f"{ratio:.2f}x"]
            rows.append([collective, kind, *figures, target(f"{least:g}x", ratio >= least)])
    header = ["collective", "buffers", "MPICH, us", "host, us", "lead", "target"]
    print_table("Against MPICH at 2 ranks and 1 MiB", header, rows)


def print_crowded(times_by_ranks: dict[int, pd.DataFrame]) -> None:
    rows = []
    for ranks, times in times_by_ranks.items():
        fastest = [against_fastest(times, kind) for kind in BUFFERS]
        for collective in TARGETS:
            ratios = [table.loc[collective]["ratio"] for table in fastest]
            figures = [f"{gmean(each):.2f}x ({each.min():.2f}x at {size_label(each.idxmin())})" for each in ratios]
            rows.append([ranks, collective, *figures, target("mean 1x", all(gmean(each) >= 1 for each in ratios))])
    header = ["ranks", "collective", "registered: mean (lowest)", "ordinary: mean (lowest)", "target"]
    print_table("More ranks than the two cores, against the faster of Open MPI and Intel MPI, yielding", header, rows)
