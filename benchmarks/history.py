"""How well `rankproof history` places steps, how rarely it raises a false alarm, and how long a year of runs takes."""

import os
import shutil
import subprocess
import sys
import time
from collections.abc import Callable
from dataclasses import replace
from datetime import UTC, datetime, timedelta
from itertools import product

import numpy as np
import pandas as pd

from benchmarks.support import out_folder, print_table, run_parts, target
from rankproof.analysis import tables
from rankproof.analysis.comparing.noise import Floats
from rankproof.analysis.history.steps import find_steps
from rankproof.analysis.results import Results, new_manifest, write_results
from rankproof.model.case import Case

NIGHTS, CASES, TRIALS = 60, 500, 200
NOISE, STEP, MARGIN = 0.05, 1.15, 10
YEAR, RANKS = 365, 4

Noise = Callable[[np.random.Generator], Floats]


def independent(random: np.random.Generator) -> Floats:
    return random.lognormal(0, NOISE, (CASES, NIGHTS))


def shared(random: np.random.Generator) -> Floats:
    return independent(random) ** 0.5**0.5 * random.lognormal(0, NOISE * 0.5**0.5, NIGHTS)


def with_odd_nights(random: np.random.Generator) -> Floats:
    return independent(random) * random.choice([1, 2], (CASES, NIGHTS), p=[0.98, 0.02])


NOISES: dict[str, Noise] = {
    "5%, independent": independent,
    "5%, half of its variance shared by a night": shared,
    "5%, and 1 time in 50 doubled": with_odd_nights,
}


def steps() -> None:
    """One case steps, so it gets no help from others in being placed. The other 499 are flat."""
    rows = []
    for name, noise in NOISES.items():
        placed = alarms = 0
        for seed in range(TRIALS):
            random = np.random.default_rng(seed)
            alarms += bool(find_steps(noise(random)))
            times, start = noise(random), random.integers(MARGIN, NIGHTS - MARGIN, endpoint=True)
            times[0, start:] *= STEP
            runs = [step.run for step in find_steps(times) if step.row == 0]
            placed += len(runs) == 1 and abs(runs[0] - start) <= 1
        row = [name, f"{placed / TRIALS:.1%}", "none", f"{alarms / TRIALS:.1%}", "none"]
        if noise is independent:
            row[2], row[4] = (
                target("at least 90%", placed >= 0.9 * TRIALS),
                target("at most 5%", alarms <= 0.05 * TRIALS),
            )
        rows.append(row)
    header = ["noise", "a 15% step placed within one night", "target", "flat histories with any alarm", "target"]
    print_table(f"{TRIALS} trials of {CASES} cases over {NIGHTS} nights", header, rows)


def _first_night() -> Results:
    axes = product(["mpi", "nccl"], ["all_reduce", "all_gather", "reduce_scatter", "broadcast", "all_to_all"])
    dtypes = ["float32", "float64", "int32", "int64", "bfloat16"]
    cases = [Case(*pair, RANKS, 4 << power, dtype) for pair, dtype, power in product(axes, dtypes, range(20))]
    measured = {
        "suite": "nightly",
        "status": "PASS",
        "timer": "native",
        "timer_revision": 2,
        "log": "runs/a/rank-0.log",
    }
    rows = [tables.case_row(case) | measured | {"time_us": 2 + case.bytes / 1e4} for case in cases]
    ranks = [row | {"rank": rank, "host": f"node{rank}"} for row in rows for rank in range(RANKS)]
    return Results(
        new_manifest("run", "", {}), tables.make_table(tables.CASES, rows), tables.make_table(tables.RANKS, ranks)
    )


def year() -> None:
    """A driver slows 100 cases on night 200, and on one night in five a case fails on node3."""
    folder, first, random = out_folder("history"), _first_night(), np.random.default_rng(0)
    shutil.rmtree(folder)
    for night in range(YEAR):
        cases = first.cases.assign(time_us=first.cases["time_us"] * random.lognormal(0, NOISE, len(first.cases)))
        cases.loc[:99, "time_us"] *= STEP if night >= 200 else 1
        if night % 5 == 0:
            cases.loc[500, ["status", "cause", "blamed_ranks", "time_us"]] = "FAIL", "stale data", "3", np.nan
        manifest = first.manifest.copy()
        manifest["created"] = (datetime(2026, 1, 1, tzinfo=UTC) + timedelta(days=night)).isoformat()
        manifest["versions"] = {"nvidia driver": "560.35" if night >= 200 else "550.90"}
        write_results(replace(first, manifest=manifest, cases=cases), folder / f"night-{night}")

    command = [sys.executable, "-m", "rankproof", "history", *folder.glob("night-*"), "--out", folder / "history"]
    started = time.perf_counter()
    _, status, usage = os.wait4(subprocess.Popen(command).pid, 0)
    seconds = time.perf_counter() - started
    if status:
        sys.exit("rankproof history failed")
    changes = pd.read_csv(folder / "history/changes.csv")
    row = [
        f"{seconds:.1f}",
        f"{usage.ru_utime + usage.ru_stime:.1f}",
        target("under 30 s", seconds < 30),
        f"{usage.ru_maxrss / 2**20:.2f} GiB",
        f"{(folder / 'history/report.html').stat().st_size / 1e6:.1f} MB",
        f"{(changes['first_run'] == 'night-200').sum()} of 100, "
        f"and {(changes['first_run'] != 'night-200').sum()} others",
    ]
    header = ["seconds", "CPU seconds", "target", "peak memory", "page", "steps found in their night"]
    print_table(f"{YEAR} folders of {len(first.cases):,} cases", header, [row])


if __name__ == "__main__":
    run_parts(__doc__, steps, year)
