"""Which hosts each run blamed, and which of them are blamed again and again."""

from collections import Counter, defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import NamedTuple

import pandas as pd

from rankproof.analysis import tables
from rankproof.analysis.csv_files import read_table
from rankproof.analysis.rows import Row, records
from rankproof.model.common.errors import UsageError
from rankproof.model.status import BROKEN, UNHEALTHY
from rankproof.model.stored.folder import read_versioned

_LEAST_RUNS = 2
_NODE_COLUMNS = dict.fromkeys(("host", "verdict", "evidence"), tables.TEXT)
_RANK_COLUMNS = ("suite", "case_id", "rank", "host", "status")


class Accusation(NamedTuple):
    host: str
    kind: str  # a case's status, a screen's verdict, or SLOW for a late rank or a slow link
    evidence: str


class Blame(NamedTuple):
    """Of one run."""

    accusations: list[Accusation]
    screened: set[str]


@dataclass(frozen=True)
class BlamedHost:
    host: str
    runs: list[int]  # that blamed it
    took_part: int  # in so many runs
    kinds: Counter[str]  # how many runs blamed it for each
    evidence: str  # the latest

    @property
    def rate(self) -> float:
        return len(self.runs) / self.took_part


def read_blame(folder: Path, cases: pd.DataFrame) -> Blame:
    nodes = records(read_table(folder / "nodes.csv", _NODE_COLUMNS)) if (folder / "nodes.csv").exists() else []
    if any(not (node["host"] and node["verdict"]) for node in nodes):
        raise UsageError(f"{folder}/nodes.csv lacks a host or a verdict; was it saved again by a spreadsheet?")
    screened = [Accusation(*node.values()) for node in nodes if node["verdict"] in UNHEALTHY]
    return Blame([*screened, *_of_failures(folder, cases), *_of_suspects(folder)], {node["host"] for node in nodes})


def _of_failures(folder: Path, cases: pd.DataFrame) -> Iterator[Accusation]:
    """A known failure is the library's, and one that blames every rank points at no host."""
    blaming = cases["status"].isin(BROKEN) & (cases["known"] == "") & (cases["blamed_ranks"] != "")
    if not blaming.any():
        return
    culprits: dict[tuple[str, str, str], Row] = {}
    for case in records(cases.loc[blaming, ["suite", "case_id", "status", "cause", "blamed_ranks", "group", "ranks"]]):
        blamed = case["blamed_ranks"].split()
        if len(blamed) != (len(case["group"].split()) or case["ranks"]):
            culprits |= {(case["suite"], case["case_id"], rank): case for rank in blamed}
    if not culprits:
        return
    ranks = read_table(folder / "ranks.csv", tables.RANKS, _RANK_COLUMNS)
    for rank in records(ranks[ranks["case_id"].isin(cases["case_id"][blaming]) & (ranks["host"] != "")]):
        if failure := culprits.get((rank["suite"], rank["case_id"], str(rank["rank"]))):
            evidence = f"{failure['cause']}, on rank {rank['rank']} in case {rank['case_id']}"
            yield Accusation(rank["host"], failure["status"], evidence)


def _of_suspects(folder: Path) -> list[Accusation]:
    """From the summary, since finding them again would mean reading every rank's row."""
    path = folder / "summary.json"
    slow = read_versioned(path).get("slow_hosts", {}) if path.exists() else {}
    return [Accusation(host, "SLOW", evidence) for host, evidence in slow.items()]


def blamed_again(blames: Sequence[Blame], hosts: Sequence[set[str]]) -> list[BlamedHost]:
    """From each run's blame and hosts. The host with the most runs against it comes first."""
    took_part: Counter[str] = Counter()
    against: dict[str, dict[int, list[Accusation]]] = defaultdict(lambda: defaultdict(list))
    for run, (blame, present) in enumerate(zip(blames, hosts, strict=True)):
        took_part.update(present | blame.screened | {accusation.host for accusation in blame.accusations})
        for accusation in blame.accusations:
            against[accusation.host][run].append(accusation)
    found = []
    for host, runs in against.items():
        if len(runs) >= _LEAST_RUNS:
            kinds = Counter(kind for told in runs.values() for kind in sorted({each.kind for each in told}))
            found.append(BlamedHost(host, list(runs), took_part[host], kinds, runs[max(runs)][0].evidence))
    return sorted(found, key=lambda blamed: (-len(blamed.runs), -blamed.rate, blamed.host))
