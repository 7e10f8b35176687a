"""How often the comparison catches a slowdown, and how often it cries wolf: `python -m benchmarks.comparison`."""

import json
import subprocess
import sys
from collections import Counter
from collections.abc import Callable
from dataclasses import replace
from functools import cache
from itertools import combinations, product

import click
import numpy as np
import pandas as pd

from benchmarks.support import hardware, out_folder, print_table, target
from rankproof.analysis import tables
from rankproof.analysis.comparing.compare import compare
from rankproof.analysis.comparing.noise import Floats
from rankproof.analysis.results import Results, new_manifest, read_results
from rankproof.model.case import Case
from rankproof.model.status import DEFAULT_THRESHOLD, Outcome

CASES, REPEATS, TRIALS = 1000, 5, 100
SLOWDOWN = 1.2
THRESHOLDS = (DEFAULT_THRESHOLD, 0.25)  # the second suits a shared machine
ALARMS = [Outcome.REGRESSED, Outcome.IMPROVED]

# Each draws the logarithm of a time's error: a row per case, and a column per launch.
Noise = Callable[[np.random.Generator], Floats]
_SHAPE = (CASES, REPEATS)
INDEPENDENT = "3%, independent"
NOISES: dict[str, Noise] = {
    INDEPENDENT: lambda rng: rng.normal(0, 0.03, _SHAPE),
    "3%, half of its variance shared by a launch": lambda rng: (
        rng.normal(0, 0.03 / 2**0.5, _SHAPE) + rng.normal(0, 0.03 / 2**0.5, REPEATS)
    ),
    "1% to 9%, by case": lambda rng: rng.normal(0, np.resize(np.geomspace(0.01, 0.09, 37), CASES)[:, None], _SHAPE),
    "3%, and 1 time in 100 doubled": lambda rng: rng.normal(0, 0.03, _SHAPE) + np.log(2) * (rng.random(_SHAPE) < 0.01),
}

_REAL_SUITE = {
    "name": "self",
    "backends": ["host", "mpi"],
    "collectives": ["all_gather", "all_reduce"],
    "ranks": [2],
    "sizes": {"min": 64, "max": "4M", "factor": 4},
    "repeats": REPEATS,
}


@cache
def _sweep() -> Results:
    axes = product(["host", "mpi"], ["all_gather", "all_to_all", "broadcast", "gather", "scatter"], [2, 4, 8, 16, 32])
    cases = [Case(*point, 32 << step) for point in axes for step in range(20)]
    rows = [tables.case_row(case) | {"suite": "sweep", "status": "PASS"} for case in cases]
    return Results(new_manifest("run", "", {}), tables.make_table(tables.CASES, rows))


def synthetic_run(errors: Floats, slowed: int | None = None) -> Results:
    cases = _sweep().cases
    times = (5 + cases["bytes"].to_numpy(float)[:, None] / 1e4) * np.exp(errors)
    if slowed is not None:
        times[slowed] *= SLOWDOWN
    repeats = errors.shape[1]
    samples = cases.loc[cases.index.repeat(repeats), ["case_id", "suite"]].reset_index(drop=True)
    samples = samples.assign(repeat=np.tile(range(repeats), CASES), time_us=times.ravel())
    return replace(_sweep(), cases=cases.assign(time_us=np.median(times, axis=1)), samples=samples)


def trial(noise: Noise, seed: int, *, slow: bool) -> tuple[pd.DataFrame, int]:
    """The comparison of two runs, and the one case that is slower in the second if `slow`."""
    rng = np.random.default_rng([seed, slow])
    victim = int(rng.integers(CASES))
    old, new = synthetic_run(noise(rng)), synthetic_run(noise(rng), victim if slow else None)
    return compare(old, new, old_folder="old").comparison, victim


def _synthetic_row(name: str) -> list[str]:
    caught = alarmed = inconclusive = covered = 0.0
    for seed in range(TRIALS):
        table, victim = trial(NOISES[name], seed, slow=True)
        caught += table["outcome"][victim] == Outcome.REGRESSED
        table, _ = trial(NOISES[name], seed, slow=False)
        alarmed += table["outcome"].isin(ALARMS).any()
        inconclusive += (table["outcome"] == Outcome.INCONCLUSIVE).mean() / TRIALS
        covered += ((table["change_low"] < 0) & (table["change_high"] > 0)).mean() / TRIALS
    targets = [target("at least 95", caught >= 95), target("at most 5", alarmed <= 5)]
    wanted, allowed = targets if name == INDEPENDENT else ["none", "none"]
    return [name, f"{caught:.0f}", wanted, f"{alarmed:.0f}", allowed, f"{inconclusive:.1%}", f"{covered:.1%}"]


def _real_rows(count: int) -> list[list[object]]:
    folder = out_folder("comparison")
    config = folder / "config.yaml"
    config.write_text(json.dumps({"soc": "host", "suites": [_REAL_SUITE]}))
    runs = {}
    for number in range(1, count + 1):
        out = folder / f"run-{number}"
        command = [sys.executable, "-m", "rankproof", "run", "--fresh", "--config", str(config), "--out", str(out)]
        if (done := subprocess.run(command, capture_output=True, text=True)).returncode:
            sys.exit(done.stdout + done.stderr)
        runs[number] = read_results(out)
    rows: list[list[object]] = []
    for threshold, (old, new) in product(THRESHOLDS, combinations(runs, 2)):
        table = compare(runs[old], runs[new], old_folder=str(old), threshold=threshold).comparison
        counts = Counter(table["outcome"])
        noise = np.log(runs[new].samples["time_us"]).groupby(runs[new].samples["case_id"]).std()
        outcomes = [counts[outcome] for outcome in (Outcome.SAME, Outcome.INCONCLUSIVE, *ALARMS)]
        spread = f"{noise.median():.1%}", f"{table['change'].abs().max():.0%}"
        rows.append([f"{old} and {new}", f"{threshold:.0%}", *outcomes, *spread])
    return rows


@click.command()
@click.option("--only", type=click.Choice(["synthetic", "real"]))
@click.option("--runs", default=3, show_default=True, help="Real runs; every pair is compared.")
def main(only: str | None, runs: int) -> None:
    print(hardware())
    if only != "real":
        print_table(
            f"{TRIALS} seeded trials of {CASES:,} synthetic cases, {REPEATS} repeats per side",
            [
                *("noise", "one case 20% slower: trials caught", "target"),
                *("identical builds: trials with any alarm", "target", "cases inconclusive", "intervals that hold 0"),
            ],
            map(_synthetic_row, NOISES),
        )
    if only != "synthetic":
        print_table(
            f"One build against itself: host and mpi on 2 ranks, 64 B to 4 MiB, {REPEATS} repeats per run",
            [
                "runs",
                "threshold",
                Outcome.SAME,
                Outcome.INCONCLUSIVE,
                *ALARMS,
                "median noise between launches",
                "largest change",
            ],
            _real_rows(runs),
        )


if __name__ == "__main__":
    main()
