"""How often `versus` decides rightly, on real runs of the embedded MPICH: `python -m benchmarks.versus`."""

import argparse
import json
import random
import subprocess
import sys
import time
from collections.abc import Iterator
from contextlib import contextmanager
from multiprocessing import Process
from pathlib import Path
from statistics import median
from typing import Any

import pandas as pd

from benchmarks.support import add_parts, hardware, out_folder, print_table, target
from rankproof.analysis.results import read_results
from rankproof.model.status import Outcome

SIZES = [64, 256, 1 << 10, 1 << 12, 1 << 14, 1 << 15, 1 << 16, 1 << 17, 1 << 18, 1 << 20, 1 << 21, 1 << 22]
SUITE = {"name": "sweep", "backends": ["mpi"], "collectives": ["all_gather", "all_reduce"], "sizes": SIZES}
ALARMS = [Outcome.REGRESSED, Outcome.IMPROVED]
MEASURING = "100s"  # so that the whole command ends within 2 minutes


def trial(name: str, variables: dict[str, Any], measuring: str = MEASURING, threshold: float = 0.05) -> pd.DataFrame:
    """The comparison of one whole `rankproof run`, with its seconds as a column."""
    folder = out_folder("versus")
    config = {"soc": "host", "threshold": threshold, "suites": [SUITE], "environments": {"a": {}, "b": variables}}
    (folder / "config.yaml").write_text(json.dumps(config | {"versus": {"old": "a", "new": "b", "time": measuring}}))
    command = [sys.executable, "-m", "rankproof", "run", "--fresh", "--config", "config.yaml", "--out", name]
    started = time.monotonic()
    done = subprocess.run(command, cwd=folder, capture_output=True, text=True)
    seconds = time.monotonic() - started
    if done.returncode == 2 or set((results := read_results(folder / name)).cases["status"]) != {"PASS"}:
        sys.exit(done.stdout + done.stderr)
    outcomes = results.comparison["outcome"].value_counts().to_dict()
    print(f"{name}: {outcomes}, {results.manifest['versus']['launches']} pairs, {seconds:.0f} s", flush=True)
    return results.comparison.assign(seconds=seconds)


def _print_sameness(title: str, tables: list[pd.DataFrame], same_wanted: bool) -> None:
    same = (pd.concat(tables)["outcome"] == Outcome.SAME).mean()
    alarmed = sum(table["outcome"].isin(ALARMS).any() for table in tables)
    cells = [f"{same:.1%}", target("95%", same >= 0.95) if same_wanted else "none"]
    cells += [f"{alarmed} of {len(tables)}", target("1 in 20", alarmed <= len(tables) / 20), _seconds(tables)]
    print_table(title, ["cases SAME", "target", "trials with any alarm", "target", "seconds"], [cells])


def _seconds(tables: list[pd.DataFrame]) -> str:
    each = [table["seconds"][0] for table in tables]
    return f"median {median(each):.0f}, longest {max(each):.0f}"


def same(trials: int) -> None:
    _print_sameness("A build against itself", [trial(f"same-{number}", {}) for number in range(trials)], True)


def slower(trials: int) -> None:
    """Each trial slows another size."""
    wrapper = out_folder("versus") / "libslower.so"
    source = Path(__file__).with_name("slower.cpp")
    subprocess.run(["c++", "-O2", "-shared", "-fPIC", source, "-o", wrapper, "-ldl"], check=True)
    tables, right = [], 0
    for number in range(trials):
        size = SIZES[number % len(SIZES)]
        tables.append(table := trial(f"slower-{number}", {"LD_PRELOAD": str(wrapper), "SLOW_COUNT": size // 4}))
        accused = table.loc[table["outcome"].isin(ALARMS), ["collective", "bytes", "outcome"]]
        right += accused.to_numpy().tolist() == [["all_reduce", size, Outcome.REGRESSED]]
    cells = [f"{right} of {trials}", target("19 in 20", right >= 0.95 * trials), _seconds(tables)]
    print_table("One size 10% slower", ["caught, and nothing else accused", "target", "seconds"], [cells])


def bursts(trials: int) -> None:
    with _a_core_taken_in_bursts():
        tables = [trial(f"bursts-{number}", {}) for number in range(trials)]
    _print_sameness("A build against itself, while another process takes a core in bursts", tables, False)


def finest(_trials: int) -> None:
    """One run of 10 minutes, at a threshold that leaves no case decided early."""
    table = trial("finest", {}, "580s", threshold=0.001)
    reach = table[["change_low", "change_high"]].abs().max(axis=1)
    cells = [f"{reach.median():.1%}", f"{reach.quantile(0.95):.1%}", f"{reach.max():.1%}"]
    header = ["half the cases", "95% of them", "all", "aim"]
    print_table("The smallest threshold decided in 10 minutes", header, [[*cells, target("2%", reach.max() <= 0.02)]])


@contextmanager
def _a_core_taken_in_bursts() -> Iterator[None]:
    neighbour = Process(target=_burst_for_ever, daemon=True)
    neighbour.start()
    try:
        yield
    finally:
        neighbour.kill()


def _burst_for_ever() -> None:
    """Busy for a quarter of the time, in bursts of 50 to 500 ms."""
    generator = random.Random(0)
    while True:
        until = time.monotonic() + generator.uniform(0.05, 0.5)
        while time.monotonic() < until:
            pass
        time.sleep(generator.uniform(0.15, 1.5))


def main() -> None:
    parser = argparse.ArgumentParser(prog="python -m benchmarks.versus", description=__doc__)
    add_parts(parser, same, slower, bursts, finest)
    parser.add_argument("--trials", type=int, default=20)
    arguments = parser.parse_args()
    print(hardware())
    for part in arguments.parts:
        part(arguments.trials)


if __name__ == "__main__":
    main()
