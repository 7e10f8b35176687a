"""Who meets whom in the next round."""

from collections import Counter, defaultdict
from collections.abc import Sequence
from random import Random

from rankproof.model.status import Health
from rankproof.studies.screen.blame import WITNESSES, Blame
from rankproof.studies.screen.meetings import Cluster, Meeting
from rankproof.studies.screen.study import FOLLOW_UP_FACTOR

Pair = tuple[str, str]


def next_pairs(cluster: Cluster, meetings: Sequence[Meeting], rounds: int, seed: int) -> list[Pair]:
    """No node is in two of them. A node that is settled is left alone: a hang would hold up every round."""
    number = meetings[-1].round + 1 if meetings else 0
    if number >= FOLLOW_UP_FACTOR * rounds or (meetings and all(each.health == Health.UNSURE for each in meetings)):
        return []
    blame = Blame(cluster, meetings, rounds)
    hosts = [host for host in cluster.hosts if not _is_settled(host, blame)]
    Random(f"{seed} {number}").shuffle(hosts)
    unsure = [host for host in hosts if blame.verdict(host) == Health.UNSURE]
    trusted = [host for host in hosts if blame.passes[host] and not (blame.unexplained(host) or host in blame.accused)]
    if number >= rounds and not (unsure and len(hosts) > 2):
        return []

    match = _Matchmaker(hosts, meetings)
    # Links come last, since a node that fails only now and then is found sooner with new partners.
    for pair, failures in blame.doubtful_links.items() if number >= rounds else ():
        if len(failures) == 1 and not blame.has_passed_together(pair) and set(pair) <= match.free.keys():
            match.join(*pair)
    suspects = [host for host in unsure if blame.failures[host] or number >= rounds]
    match.pair_off(sorted(suspects, key=match.launches.__getitem__), trusted)
    if number < rounds or not trusted:
        # Every other round stays within the switches, so that a slow uplink is not taken for slow nodes.
        by_switch = defaultdict(list)
        for host in sorted(match.free, key=match.launches.__getitem__):
            by_switch[cluster.switches.get(host) if number % 2 == 0 else None].append(host)
        for neighbours in by_switch.values():
            match.pair_off(neighbours, neighbours)
        match.pair_off(list(match.free), list(match.free))
    return match.pairs


def _is_settled(host: str, blame: Blame) -> bool:
    """A slow node needs a witness to spare, since the limit of "slow" moves a little with each round."""
    return host in blame.accused and (blame.verdict(host) != Health.SLOW or len(blame.accused[host]) > WITNESSES)


class _Matchmaker:
    def __init__(self, hosts: list[str], meetings: Sequence[Meeting]) -> None:
        self.free, self.pairs = dict.fromkeys(hosts), list[Pair]()
        self.launches = Counter(host for meeting in meetings for host in meeting.hosts)
        self._met = Counter(meeting.hosts for meeting in meetings)

    def join(self, first: str, second: str) -> None:
        del self.free[first], self.free[second]
        self.pairs.append((first, second))

    def pair_off(self, hosts: list[str], partners: list[str]) -> None:
        """Each host gets the first of the partners that it has met least."""
        available = {partner: None for partner in partners if partner in self.free}
        for host in (host for host in hosts if host in self.free):
            available.pop(host, None)
            if not available:
                return
            stranger = next((partner for partner in available if not self._times_met(host, partner)), None)
            chosen = stranger or min(available, key=lambda partner: self._times_met(host, partner))
            del available[chosen]
            self.join(host, chosen)

    def _times_met(self, first: str, second: str) -> int:
        return self._met[first, second] + self._met[second, first]
