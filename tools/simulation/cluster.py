"""A cluster that answers a screen's launches at once, from its planted faults and some noise."""

import math
from dataclasses import dataclass, field
from random import Random

from rankproof.model.status import Health
from rankproof.studies.screen.blame import Blame
from rankproof.studies.screen.meetings import Cluster, Meeting
from rankproof.studies.screen.pairing import next_pairs


def host_names(count):
    return [f"n{number:04}" for number in range(count)]


@dataclass
class SimulatedCluster:
    hosts: list
    faults: dict = field(default_factory=dict)  # a Health for a host, or for a frozenset of two
    chance: float = 1.0  # that a fault shows in a launch
    switches: dict = field(default_factory=dict)
    uplinks: dict = field(default_factory=dict)  # by switch: the factor on the time of a launch that leaves it
    noise: float = 0.05
    slow_factor: float = 1.3

    def meet(self, pair, number, random):
        shown = [self.faults[key] for key in (*pair, frozenset(pair)) if key in self.faults]
        shown = [fault for fault in shown if random.random() < self.chance]
        for health in (Health.HANGS, Health.WRONG):
            if health in shown:
                return Meeting(pair, number, health)
        time_us = 100 * math.exp(random.gauss(0, self.noise)) * (self.slow_factor if shown else 1)
        if len(ends := {self.switches.get(host) for host in pair}) == 2:
            time_us *= max(self.uplinks.get(end, 1) for end in ends)
        return Meeting(pair, number, Health.GOOD, (time_us,))

    def screen(self, seed=0, rounds=6, most_rounds=math.inf):
        """Who is blamed in the end, and the meetings."""
        cluster, random, meetings, number = Cluster(self.hosts, self.switches), Random(seed), [], 0
        while number < most_rounds and (pairs := next_pairs(cluster, meetings, rounds, seed)):
            meetings += [self.meet(pair, number, random) for pair in pairs]
            number += 1
        return Blame(cluster, meetings, rounds), meetings


def not_good(blame):
    return {host: verdict for host in blame.passes if (verdict := blame.verdict(host)) != Health.GOOD}
