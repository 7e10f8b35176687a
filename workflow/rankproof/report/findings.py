"""What every kind of report opens with: the verdict, what failed, and what the verdict does not cover."""

from dataclasses import dataclass, replace

import pandas as pd

from rankproof.analysis.judging.failures import FailureGroup, group_changes, group_failures
from rankproof.analysis.judging.stragglers import Suspect, slow_links, slow_ranks
from rankproof.analysis.judging.verdict import Verdict, decide
from rankproof.analysis.results import Results
from rankproof.model.phrases import counted, listing
from rankproof.model.status import Outcome, Status
from rankproof.report.text import percent


@dataclass(frozen=True)
class Findings:
    verdict: Verdict
    groups: list[FailureGroup]
    suspects: list[Suspect]  # slow ranks and links
    caveats: list[str]


def gather_findings(results: Results) -> Findings:
    verdict = decide(results)
    changes = [_with_cause(group, results.comparison) for group in group_changes(results, failing_outcomes(results))]
    suspects = slow_ranks(results) + slow_links(results)
    return Findings(verdict, group_failures(results) + changes, suspects, _caveats(results, verdict))


def failing_outcomes(results: Results) -> list[Outcome]:
    """Outcomes that fail the run though no case failed: a new failure is already told as a failure."""
    always = [Outcome.REGRESSED, Outcome.MISSING]
    return [*always, Outcome.INCONCLUSIVE] if results.manifest["config"].get("strict") else always


def leaks(results: Results) -> pd.DataFrame:
    """The rows of the ranks whose memory kept growing."""
    return results.ranks[results.ranks["leak_bytes"].fillna(0) > 0]


def _with_cause(group: FailureGroup, comparison: pd.DataFrame) -> FailureGroup:
    changes = comparison["change"].iloc[group.rows].dropna()
    if group.kind != Outcome.REGRESSED or changes.empty:
        return replace(group, cause=comparison["reason"].iloc[group.rows[0]])
    span = " to ".join(dict.fromkeys([percent(changes.min()), percent(changes.max())]))
    return replace(group, cause=f"{span} slower than the baseline")


def _caveats(results: Results, verdict: Verdict) -> list[str]:
    cases, manifest = results.cases, results.manifest
    oversubscribed = int((cases["oversubscribed"] & cases["time_us"].notna()).sum())
    oversubscribed += int(results.training["oversubscribed"].sum())
    counts = [
        (verdict.injected, "Faults were planted in {} to try the pipeline itself; this is not a release run."),
        (verdict.simulated, "{} ran in simulation on the CPU: that checks the logic, not the hardware or its speed."),
        (leaks(results)["case_id"].nunique(), "Memory grew steadily in {}, which looks like a leak."),
        (verdict.counts[Status.UNCHECKED], "{} came from a tool that did not check the data."),
        (oversubscribed, "{} had more ranks than cores or GPUs: checked in full, but left out of speed claims."),
        (verdict.outcomes.get(Outcome.INCONCLUSIVE, 0), "{} could not be judged against the baseline."),
    ]
    caveats = [sentence.format(counted(count, "case")) for count, sentence in counts if count]
    if only := manifest.get("only"):
        caveats.insert(0, f"Only {listing(only)} ran, with no baseline; this is not a release run.")
    mpis = {library["mpi"]: library["embedded"] for library in manifest["libraries"] if library["backend"] == "mpi"}
    if embedded := [name or "no named MPI" for name, is_embedded in mpis.items() if is_embedded]:
        subject = "The mpi backend" if all(mpis.values()) else f"The mpi cases with {listing(embedded)}"
        caveats.append(f"{subject} ran on the embedded MPICH that came with rankproof, not on this site's MPI.")
    if manifest["not_found"]:
        caveats.append(f"Not found, so not tested: {'; '.join(manifest['not_found'])}.")
    return caveats
