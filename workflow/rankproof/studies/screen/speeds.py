"""Which meetings were slow. The other meetings are the reference, so there is no threshold to supply."""

import math
from collections import defaultdict
from collections.abc import Sequence
from statistics import NormalDist, median
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from rankproof.model.status import Health
from rankproof.studies.screen.meetings import Cluster, Meeting

Floats = NDArray[np.float64]

_FALSE_ALARMS = 0.002  # the chance that noise makes any sound node look slow twice
_LEAST_DEVIATIONS, _LEAST_SLOWDOWN = 3.5, math.log(1.15)
_LEAST_REFERENCE = 3  # meetings
_NODES_PER_LEFT_OUT = 50  # the slowest nodes are no reference
_LEAST_NODES_OF_A_SWITCH = 4  # with fewer, a slow switch cannot be told from slow nodes
_ONE_DEVIATION_BELOW = 100 * NormalDist().cdf(-1)  # as a percentile; slow meetings spoil only the other side


class Speeds(NamedTuple):
    meetings: list[Meeting]  # with the slow ones marked
    were_judged: bool
    notes: list[str]  # about the switches


def judge_speeds(cluster: Cluster, meetings: Sequence[Meeting], rounds: int) -> Speeds:
    """Meetings that span switches are compared only with each other."""
    marked, notes, centres = list(meetings), [], {}
    alike = defaultdict(list)
    for place, meeting in enumerate(meetings):
        if meeting.times_us:
            first, second = meeting.hosts
            alike[cluster.switches.get(first) != cluster.switches.get(second)].append(place)
    for spans_switches, places in alike.items():
        timed = [meetings[place] for place in places]
        logs = np.log([meeting.times_us for meeting in timed])
        logs = np.nan_to_num(logs - np.nanmin(logs, axis=0, initial=np.inf))
        if spans_switches:
            notes += _discount_slow_switches(cluster, timed, logs)
        reference = logs[_is_reference(timed, logs)]
        if len(reference) < _LEAST_REFERENCE:
            continue
        low, centre = np.percentile(reference, [_ONE_DEVIATION_BELOW, 50], axis=0)
        # A spread from few meetings may be too small by chance.
        deviations = _deviations(len(cluster.hosts), rounds, logs.shape[1]) * (1 + _LEAST_REFERENCE / len(reference))
        is_slow = logs - centre > np.maximum(deviations * (centre - low), _LEAST_SLOWDOWN)
        for row in np.flatnonzero(is_slow.any(axis=1)):
            slower = math.expm1((logs[row] - centre)[is_slow[row]].max())
            marked[places[row]] = timed[row]._replace(
                health=Health.SLOW, reason=f"{slower:.0%} slower than other pairs"
            )
        centres[spans_switches] = np.log(median(np.nansum(meeting.times_us) for meeting in timed[:1000]))
    if len(centres) == 2 and (more := centres[True] - centres[False]) > _LEAST_SLOWDOWN:
        notes.append(f"pairs that span switches take {math.expm1(more):.0%} longer, which is held against no node")
    return Speeds(marked, bool(centres), notes)


def _deviations(nodes: int, rounds: int, cases: int) -> float:
    chance = math.sqrt(_FALSE_ALARMS / (nodes * max(1, math.comb(rounds, 2)))) / cases
    return max(_LEAST_DEVIATIONS, -NormalDist().inv_cdf(chance))


def _is_reference(timed: list[Meeting], logs: Floats) -> list[bool]:
    of_host = defaultdict(list)
    for meeting, total in zip(timed, logs.sum(axis=1).tolist(), strict=True):
        for host in meeting.hosts:
            of_host[host].append(total)
    slowest_first = sorted(of_host, key=lambda host: -sum(of_host[host]) / len(of_host[host]))
    left_out = set(slowest_first[: max(1, len(of_host) // _NODES_PER_LEFT_OUT)])
    return [left_out.isdisjoint(meeting.hosts) for meeting in timed]


def _discount_slow_switches(cluster: Cluster, timed: list[Meeting], logs: Floats) -> list[str]:
    """If most nodes of a switch are slow towards other switches, its uplink is. That is taken out of `logs`."""
    rows_of: dict[str, dict[str, list[int]]] = defaultdict(lambda: defaultdict(list))
    for row, meeting in enumerate(timed):
        for host in meeting.hosts:
            rows_of[cluster.switches.get(host, "")][host].append(row)
    excess, discounts, notes = logs - np.median(logs, axis=0), np.zeros_like(logs), []
    for switch, rows_by_host in rows_of.items():
        rows = [row for rows in rows_by_host.values() for row in rows]
        usual = np.maximum(np.median(excess[rows], axis=0), 0)
        if len(rows_by_host) >= _LEAST_NODES_OF_A_SWITCH and usual.max() > _LEAST_SLOWDOWN:
            discounts[rows] = np.maximum(discounts[rows], usual)
            notes.append(f"switch {switch} is {math.expm1(usual.max()):.0%} slower towards the others than they are")
    logs -= discounts
    return notes
