"""rankproof.distributed against stock Gloo, from Python: `python -m benchmarks.torch_library`."""

import argparse
import json
import os
import subprocess
import sys
from itertools import groupby

from benchmarks.support import hardware, out_folder, print_table, target
from rankproof.model.common.units import format_size
from rankproof.toolchain.build import build


def measure(ranks: int) -> list[dict]:
    """One launch under plain torchrun, which times every side."""
    path = out_folder("torch_library") / f"ranks-{ranks}.json"
    torchrun = [sys.executable, "-m", "torch.distributed.run", "--standalone", "--local-addr=127.0.0.1"]
    command = [*torchrun, f"--nproc-per-node={ranks}", "-m", "benchmarks.torch_library_ranks", str(path)]
    subprocess.run(command, env=os.environ | {"OMP_NUM_THREADS": "1"}, check=True)
    return json.loads(path.read_text())


def _backend_cells(row: dict, has_targets: bool) -> list[str]:
    gloo, ours = row["us"]["gloo"], row["us"]["rankproof"]
    wanted = 10 if row["bytes"] <= 64 << 10 else 3 if row["bytes"] >= 16 << 20 else None
    has_target = has_targets and wanted and row["collective"] == "all_reduce"
    verdict = target(f"{wanted}x", gloo / ours >= wanted) if has_target else ""
    return [f"{gloo:,.1f}", f"{ours:,.1f}", f"{gloo / ours:.1f}x", verdict]


def _uneven_cells(row: dict, has_targets: bool) -> list[str]:
    gain = row["us"]["per_rank"] / row["us"]["auto"]
    times = [f"{time:,.0f}" for time in row["us"].values()]
    verdict = "the same code, so the ratio shows the noise" if row["auto"] == "per_rank" else target("1x", gain >= 1)
    return [row["shares"], *times, row["auto"], f"{gain:.2f}x", verdict if has_targets else ""]


def report(ranks: int, rows: list[dict]) -> None:
    where = f"{ranks} ranks, oversubscribed" if ranks > len(os.sched_getaffinity(0)) else f"{ranks} ranks"
    for is_uneven, part in groupby(rows, key=lambda row: "shares" in row):
        table = list(part)
        if is_uneven:
            title, cells = "Unequal tensors on Gloo, by algorithm", _uneven_cells
            columns = ["shares", *table[0]["us"], "auto picks", "per_rank / auto"]
        else:
            title, cells = "The rankproof backend against Gloo", _backend_cells
            columns = ["Gloo", "rankproof", "speed-up"]
        print_table(
            f"{title} ({where}; float32, microseconds)",
            ["collective", "size", *columns, "target"],
            ([row["collective"], format_size(row["bytes"]), *cells(row, ranks == 2)] for row in table),
        )


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--ranks", type=int, nargs="+", default=[2, 4])
    rank_counts = parser.parse_args().ranks
    build("host")
    print(f"{hardware()}. Each time is the median, over calls, of the slowest rank's; every side is checked first.")
    for ranks in rank_counts:
        report(ranks, measure(ranks))


if __name__ == "__main__":
    main()
