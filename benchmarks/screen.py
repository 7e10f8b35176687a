"""How often `screen` is right, on simulated clusters of 1,024 nodes: `python -m benchmarks.screen`."""

import argparse
from functools import partial
from multiprocessing import Pool
from random import Random

from benchmarks.support import print_table, target
from rankproof.model.status import UNHEALTHY
from tools.simulation.cluster import SimulatedCluster, host_names

NODES, MOST_BAD = 1024, 10
# What it is called, the chance that a fault shows in a launch, the rounds allowed, and the target.
SCENARIOS = [("in every launch", 1.0, 6, 0.99), ("in one launch of two", 0.5, 12, 0.95)]


def trial(chance: float, rounds: int, seed: int) -> tuple[bool, bool]:
    """Whether every bad node was found, with its kind of fault; and whether a healthy one was accused."""
    random, hosts = Random(f"faults {seed}"), host_names(NODES)
    faults = {host: random.choice(UNHEALTHY) for host in random.sample(hosts, random.randint(1, MOST_BAD))}
    blame, _ = SimulatedCluster(hosts, faults, chance).screen(seed, rounds, most_rounds=rounds)
    return all(blame.verdict(host) == fault for host, fault in faults.items()), bool(blame.accused.keys() - faults)


def main() -> None:
    parser = argparse.ArgumentParser(prog="python -m benchmarks.screen", description=__doc__)
    parser.add_argument("--trials", type=int, default=1000)
    trials, rows = parser.parse_args().trials, []
    for name, chance, rounds, wanted in SCENARIOS:
        with Pool() as pool:
            found, accused = map(sum, zip(*pool.map(partial(trial, chance, rounds), range(trials)), strict=True))
        rows.append([name, rounds, f"{found / trials:.1%}", target(f"{wanted:.0%}", found / trials >= wanted)])
        rows[-1] += [f"{accused / trials:.1%}", target("at most 1%", accused / trials <= 0.01)]
    header = ["faults show", "rounds", "all found", "target", "a healthy node accused", "target"]
    print_table(f"{trials:,} trials with 1 to {MOST_BAD} bad nodes", header, rows)


if __name__ == "__main__":
    main()
