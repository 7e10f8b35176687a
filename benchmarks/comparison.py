"""How often the comparison catches a slowdown, and how often it cries wolf: `python -m benchmarks.comparison`."""

import json
import subprocess
import sys
from collections import Counter
from itertools import combinations, product

import click
import numpy as np

from benchmarks.support import hardware, out_folder, print_table, target
from rankproof.analysis.comparing.compare import compare
from rankproof.analysis.results import read_results
from rankproof.model.status import DEFAULT_THRESHOLD, Outcome
from tools.simulation.noisy_runs import ALARMS, CASES, INDEPENDENT, NOISES, REPEATS, trial

TRIALS = 100
THRESHOLDS = (DEFAULT_THRESHOLD, 0.25)  # the second suits a shared machine

_REAL_SUITE = {
    "name": "self",
    "backends": ["host", "mpi"],
    "collectives": ["all_gather", "all_reduce"],
    "ranks": [2],
    "sizes": {"min": 64, "max": "4M", "factor": 4},
    "repeats": REPEATS,
}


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
