"""From tables to PASS or FAIL, and why."""

from collections import Counter
from dataclasses import dataclass
from typing import NamedTuple

from rankproof.analysis.comparing.sides import sides_of
from rankproof.analysis.judging.known_failures import expired_entries
from rankproof.analysis.judging.leaks import leaking_cases
from rankproof.analysis.judging.screened import Screened, screened
from rankproof.analysis.results import Results
from rankproof.analysis.tables import KEY
from rankproof.model.phrases import counted, listing
from rankproof.model.status import FAILING, Health, Outcome, Status

_FAILING_CHANGES = {Outcome.REGRESSED: "regressed", Outcome.NEW_FAILURE: "newly failing", Outcome.MISSING: "missing"}


class Hunted(NamedTuple):
    passed: int  # drawn cases
    findings: int  # that are not known
    confirmed: int  # of those
    known: int

    @property
    def tally(self) -> str:
        found = f"{counted(self.findings, 'finding')} ({self.confirmed} confirmed)" if self.findings else "no findings"
        known = f", {counted(self.known, 'known finding')}" if self.known else ""
        return f"{counted(self.passed, 'drawn case')} passed, {found}{known}"


@dataclass(frozen=True)
class Verdict:
    reasons: list[str]  # why it is not a PASS
    counts: dict[str, int]  # cases and training runs, by status
    known: Counter[str]  # those of them that are known failures
    simulated: int
    injected: int
    by_exit_status: int
    outcomes: dict[str, int]  # of the comparison
    hunted: Hunted | None = None
    screened: Screened | None = None
    trained: int = 0  # training runs among those that passed

    @property
    def passed(self) -> bool:
        return not self.reasons

    @property
    def word(self) -> str:
        return "PASS" if self.passed else "FAIL"

    @property
    def unexpected(self) -> dict[str, int]:
        """The counts, less the known failures."""
        return {status: count - self.known[status] for status, count in self.counts.items()}

    @property
    def tally(self) -> str:
        counts = self.unexpected
        searches = [search.tally for search in (self.hunted, self.screened) if search]
        if searches and not any(self.counts.values()):
            return "; ".join(searches)
        parts = [f"{counts[Status.PASS]} passed"]
        if self.trained:
            cases = counted(counts[Status.PASS] - self.trained, "case")
            parts[0] += f" ({cases} and {counted(self.trained, 'training run')})"
        parts += [f"{counts[status]} {status}" for status in (*FAILING, Status.UNCHECKED) if counts[status]]
        if self.known:
            parts.append(counted(self.known.total(), "known failure"))
        parts += [f"{counts[Status.SKIP]} skipped", f"{self.simulated} simulated"]
        if self.by_exit_status:
            parts.append(f"{self.by_exit_status} judged by exit status only")
        if self.injected:
            parts.append(f"{self.injected} with planted faults")
        return "; ".join([", ".join(parts), *searches])


def decide(results: Results) -> Verdict:
    cases, training, config = results.cases, results.training, results.manifest["config"]
    counts = dict.fromkeys(map(str, Status), 0) | Counter([*cases["status"], *training["status"]])
    known = Counter(cases["status"][cases["known"] != ""])
    reasons = [error.partition("\n")[0].rstrip(":") for error in results.manifest["errors"]]
    failing = sum(counts.values()) - counts[Status.PASS] - counts[Status.SKIP] - counts[Status.UNCHECKED]
    if unexpected := failing - known.total():
        kinds = "cases and training runs" if len(training) else "cases"
        reasons.append(f"{unexpected} of {sum(counts.values())} {kinds} did not pass")
    hunted = _hunted(results)
    if hunted and hunted.findings:
        reasons.append(f"the hunt has {counted(hunted.findings, 'finding')}")
    nodes = screened(results)
    reasons += nodes.reasons if nodes else []
    was_checked = counts[Status.PASS] or failing or (hunted and any(hunted)) or results.nodes["launches"].sum()
    if not (was_checked or (counts[Status.UNCHECKED] and config.get("allow_unchecked"))):
        reasons.append("nothing was checked")
    for table, column, kind in ((cases, "suite", "suite"), (training, "name", "training")):
        all_skipped = (table["status"] == Status.SKIP).groupby(table[column], sort=False).all()
        reasons += [f"every case of {kind} {name} was skipped" for name in all_skipped.index[all_skipped]]
    reasons += expired_entries(results)
    if config.get("strict"):
        if nodes and nodes.counts[Health.UNSURE]:
            reasons.append(f"{counted(nodes.counts[Health.UNSURE], 'node')} UNSURE, and the run is strict")
        if counts[Status.SKIP]:
            reasons.append(f"{counts[Status.SKIP]} skipped, and the run is strict")
        if leaking := len(leaking_cases(results)):
            reasons.append(f"{counted(leaking, 'case')} leaked memory, and the run is strict")
    if changes := _failing_changes(results):
        reasons.append(f"{listing(changes)} against {sides_of(results.manifest).old}")
    injected = int((cases["injected"] != "").sum() + (training["injected"] != "").sum())
    outcomes = dict(Counter(results.comparison["outcome"]))
    by_exit_status = int((cases["judge_by"] == "exit_status").sum())
    simulated, trained = int(cases["simulated"].sum()), int((training["status"] == Status.PASS).sum())
    return Verdict(reasons, counts, known, simulated, injected, by_exit_status, outcomes, hunted, nodes, trained)


def _hunted(results: Results) -> Hunted | None:
    if "hunts" not in results.manifest:
        return None
    new = results.findings[results.findings["known"] == ""]
    passed = sum(note["cases"] for note in results.manifest["hunts"])
    return Hunted(passed, len(new), int(new["confirmed"].sum()), len(results.findings) - len(new))


def _failing_changes(results: Results) -> list[str]:
    failing = dict(_FAILING_CHANGES)
    if results.manifest["config"].get("strict"):
        failing[Outcome.INCONCLUSIVE] = "inconclusive"
    known = results.cases.loc[results.cases["known"] != "", KEY]
    outcomes = Counter(results.comparison["outcome"]) - Counter(results.comparison.merge(known, on=KEY)["outcome"])
    return [f"{outcomes[outcome]} {words}" for outcome, words in failing.items() if outcome in outcomes]
