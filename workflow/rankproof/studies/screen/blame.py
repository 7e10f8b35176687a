"""Who is to blame for the meetings that went wrong: a node, the link between two, or nobody yet."""

from collections.abc import Sequence
from functools import cached_property

from rankproof.model.status import UNHEALTHY, Health
from rankproof.studies.screen.meetings import Cluster, Meeting
from rankproof.studies.screen.speeds import judge_speeds

WITNESSES = 2  # partners that it takes to accuse a node; also the failures that it takes to accuse a link


def gravest(failures: Sequence[Meeting]) -> Meeting:
    return min(failures, key=lambda meeting: UNHEALTHY.index(meeting.health))


class Blame:
    """A witness is a partner that has passed elsewhere, and has no failure but those that the accused can explain."""

    def __init__(self, cluster: Cluster, meetings: Sequence[Meeting], rounds: int) -> None:
        self.speeds = judge_speeds(cluster, meetings, rounds)
        hosts = dict.fromkeys([*cluster.hosts, *(host for meeting in meetings for host in meeting.hosts)])
        self.passes: dict[str, list[Meeting]] = {host: [] for host in hosts}
        self.failures: dict[str, list[Meeting]] = {host: [] for host in hosts}
        for meeting in self.speeds.meetings:
            if meeting.health != Health.UNSURE:
                of_host = self.passes if meeting.health == Health.GOOD else self.failures
                for host in meeting.hosts:
                    of_host[host].append(meeting)
        self.accused: dict[str, list[str]] = {}  # each one's witnesses
        troubled = [host for host in hosts if self.failures[host]]
        while more := {host: partners for host in troubled if len(partners := self._witnesses(host)) >= WITNESSES}:
            self.accused |= more
            troubled = [host for host in troubled if host not in more]

    def _witnesses(self, host: str) -> list[str]:
        partners = [partner for partner in self.failing_partners(host) if self.passes[partner]]
        if not self.passes[host]:  # among few nodes, every sound one also meets the other bad ones
            return partners
        return [partner for partner in partners if self.failing_partners(partner) == [host]]

    def unexplained(self, host: str) -> list[Meeting]:
        """Its failures with partners that are not accused."""
        return [meeting for meeting in self.failures[host] if meeting.partner_of(host) not in self.accused]

    def failing_partners(self, host: str) -> list[str]:
        return list(dict.fromkeys(meeting.partner_of(host) for meeting in self.unexplained(host)))

    def passes_with_others(self, host: str) -> int:
        partners = self.failing_partners(host)
        return sum(meeting.partner_of(host) not in partners for meeting in self.passes[host])

    @cached_property
    def doubtful_links(self) -> dict[tuple[str, str], list[Meeting]]:
        """Pairs of nodes that failed only with each other, and have passed with others."""
        return {
            (host, partner): self.unexplained(host)
            for host in self.failures
            if self.failures[host] and host not in self.accused
            for partner in self.failing_partners(host)
            if host < partner
            and all(len(self.failing_partners(end)) == 1 for end in (host, partner))
            and all(self.passes_with_others(end) >= WITNESSES for end in (host, partner))
        }

    @cached_property
    def bad_links(self) -> dict[tuple[str, str], list[Meeting]]:
        return {pair: failures for pair, failures in self.doubtful_links.items() if len(failures) >= WITNESSES}

    def has_passed_together(self, pair: tuple[str, str]) -> bool:
        return any(pair[1] in meeting.hosts for meeting in self.passes[pair[0]])

    def verdict(self, host: str) -> Health:
        if host in self.accused:
            return gravest(self.failures_with_witnesses(host)).health
        if not self.passes[host]:
            return Health.UNSURE
        if not (failures := self.unexplained(host)):
            return Health.GOOD
        first, second = sorted(failures[0].hosts)
        pair = first, second
        was_noise = gravest(failures).health == Health.SLOW and self.has_passed_together(pair)
        return Health.GOOD if pair in self.bad_links or (pair in self.doubtful_links and was_noise) else Health.UNSURE

    def failures_with_witnesses(self, host: str) -> list[Meeting]:
        return [meeting for meeting in self.failures[host] if meeting.partner_of(host) in self.accused[host]]
