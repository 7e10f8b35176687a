"""What was covered: the PASS/FAIL matrix, and what was skipped or emulated."""

from collections import Counter, defaultdict
from dataclasses import dataclass, field
from typing import Any

import pandas as pd

from rankproof.analysis.results import Results
from rankproof.analysis.rows import Row, positions_by, records
from rankproof.model.common.phrases import axis_phrase, counted, listing
from rankproof.model.status import FAILING, Status, worst
from rankproof.report.labels import target_labels


@dataclass
class Cell:
    counts: Counter[str] = field(default_factory=Counter)
    known: int = 0  # of its failures

    @property
    def only_known_failures(self) -> bool:
        return self.known > 0 and self.known == sum(self.counts[status] for status in FAILING)

    @property
    def status(self) -> Status:
        """Skipped cases do not hide those that ran; the cell counts them."""
        return worst(self.counts.keys() - {Status.SKIP} or self.counts)

    @property
    def share(self) -> str:
        alike, total = self.counts[self.status], self.counts.total()
        return f"{total:,}" if alike == total else f"{alike:,}/{total:,}"

    @property
    def detail(self) -> str:
        return ", ".join(f"{count:,} {status}" for status, count in self.counts.most_common())


@dataclass
class Matrix:
    """Of one target: collectives by rank count."""

    target: str
    cells: dict[str, dict[int | None, Cell]]
    has_own_test: bool = False

    @property
    def rank_counts(self) -> list[int | None]:
        return sorted({ranks for row in self.cells.values() for ranks in row}, key=lambda ranks: ranks or 0)


def scope(results: Results) -> list[str]:
    """A few words each on the backends, MPIs, environments, ranks and hosts that the verdict is about."""

    def tried(axis: str) -> list[Any]:
        return [value for value in pd.concat([results.cases[axis], results.training[axis]]).dropna().unique() if value]

    mpis = results.cases["mpi"][results.cases["backend"] == "mpi"].nunique()
    counts = [(mpis, "MPI"), (len(tried("environment")), "environment")]
    ranks, hosts = sorted(tried("ranks")), len(results.manifest["hosts"])
    words = [
        listing(tried("backend"), 6),
        *(counted(count, noun) for count, noun in counts if count > 1),
        ranks and (axis_phrase("ranks", ranks) if len(ranks) <= 4 else f"{ranks[0]} to {ranks[-1]:,} ranks"),
        hosts and counted(hosts, "host"),
    ]
    return [str(phrase) for phrase in words if phrase]


def matrices(cases: pd.DataFrame) -> list[Matrix]:
    targets: dict[str, Matrix] = {}
    for case in records(
        cases[["judge_by", "collective", "ranks", "status", "known"]].assign(target=target_labels(cases))
    ):
        if case["target"] not in targets:
            targets[case["target"]] = Matrix(case["target"], defaultdict(lambda: defaultdict(Cell)))
        targets[case["target"]].has_own_test |= bool(case["judge_by"])
        cell = targets[case["target"]].cells[case["collective"]][case["ranks"]]
        cell.counts[case["status"]] += 1
        if case["known"]:
            cell.known += 1
    return list(targets.values())


def gaps(cases: pd.DataFrame) -> list[Row]:
    """The cases that were skipped, then those that rankproof emulated, by target and reason."""
    rows = []
    for kind, chosen, column in (
        ("Skipped", cases["status"] == Status.SKIP, "reason"),
        ("Emulated", cases["emulated"] != "", "emulated"),
    ):
        table = cases[chosen].assign(target=target_labels(cases[chosen]))
        targets, reasons, collectives = (table[name].to_numpy() for name in ("target", column, "collective"))
        rows += [
            {
                "kind": kind,
                "target": targets[places[0]],
                "collectives": list(dict.fromkeys(collectives[places])),
                "reason": reasons[places[0]],
                "count": len(places),
            }
            for places in sorted(positions_by(table, ["target", column]), key=len, reverse=True)
        ]
    return rows
