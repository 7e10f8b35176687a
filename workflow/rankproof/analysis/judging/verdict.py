"""From tables to PASS or FAIL, and why."""

from collections import Counter
from dataclasses import dataclass

from rankproof.analysis.results import Results
from rankproof.model.phrases import listing
from rankproof.model.status import FAILING, Outcome, Status

_AGAINST_BASELINE = {Outcome.REGRESSED: "regressed", Outcome.NEW_FAILURE: "newly failing", Outcome.MISSING: "missing"}


@dataclass(frozen=True)
class Verdict:
    reasons: list[str]  # why it is not a PASS
    counts: dict[str, int]  # cases and training runs, by status
    simulated: int
    injected: int
    outcomes: dict[str, int]  # against the baseline

    @property
    def passed(self) -> bool:
        return not self.reasons

    @property
    def word(self) -> str:
        return "PASS" if self.passed else "FAIL"

    @property
    def tally(self) -> str:
        parts = [f"{self.counts[Status.PASS]} passed"]
        parts += [f"{count} {status}" for status in (*FAILING, Status.UNCHECKED) if (count := self.counts[status])]
        parts += [f"{self.counts[Status.SKIP]} skipped", f"{self.simulated} simulated"]
        if self.injected:
            parts.append(f"{self.injected} with planted faults")
        return ", ".join(parts)


def decide(results: Results) -> Verdict:
    cases, training, config = results.cases, results.training, results.manifest["config"]
    counts = dict.fromkeys(map(str, Status), 0) | Counter([*cases["status"], *training["status"]])
    outcomes = dict(Counter(results.comparison["outcome"]))
    reasons = [error.partition("\n")[0].rstrip(":") for error in results.manifest["errors"]]
    if failing := sum(counts.values()) - counts[Status.PASS] - counts[Status.SKIP] - counts[Status.UNCHECKED]:
        reasons.append(f"{failing} of {sum(counts.values())} cases did not pass")
    if not (counts[Status.PASS] or failing or (counts[Status.UNCHECKED] and config.get("allow_unchecked"))):
        reasons.append("nothing was checked")
    for table, column in ((cases, "suite"), (training, "name")):
        all_skipped = (table["status"] == Status.SKIP).groupby(table[column], sort=False).all()
        reasons += [f"every case of {name} was skipped" for name in all_skipped.index[all_skipped]]
    against = dict(_AGAINST_BASELINE)
    if config.get("strict"):
        against[Outcome.INCONCLUSIVE] = "inconclusive"
        if counts[Status.SKIP]:
            reasons.append(f"{counts[Status.SKIP]} skipped, and the run is strict")
    if changes := [f"{outcomes[key]} {words}" for key, words in against.items() if key in outcomes]:
        reasons.append(f"{listing(changes)} against the baseline")
    injected = int((cases["injected"] != "").sum() + (training["injected"] != "").sum())
    return Verdict(reasons, counts, int(cases["simulated"].sum()), injected, outcomes)
