"""From the hunts' journals to findings.csv, and to what the manifest says that they covered."""

from collections import Counter, defaultdict
from dataclasses import dataclass, field
from pathlib import Path

from rankproof.analysis.collecting.reproducers import keep_reproducer
from rankproof.analysis.results import HuntNote
from rankproof.analysis.rows import Row
from rankproof.analysis.tables import case_row
from rankproof.evidence.journal import Attempt, read_end, read_journal
from rankproof.evidence.leads import Lead, read_leads, sighting_of
from rankproof.hunting.coverage import COUNTED_AXES
from rankproof.hunting.features import fault_of, needs
from rankproof.model.backends import BACKENDS
from rankproof.model.hashing import hash_value
from rankproof.model.phrases import counted
from rankproof.model.plan import RUNS, done_file
from rankproof.model.records import LAUNCHER_LOG, log_tail
from rankproof.model.status import SEVERITY
from rankproof.model.study import Hunt
from rankproof.model.work import Drawing, Reproducing


@dataclass
class HuntRecord:
    note: HuntNote
    attempts: list[Attempt]
    findings: list[Row] = field(default_factory=list)
    errors: list[str] = field(default_factory=list)


def read_hunt(study: Hunt, folder: Path) -> HuntRecord:
    journal = read_journal(folder / RUNS / study.folder, study.launch)
    batches = [each for each in journal if isinstance(each.launch.work, Drawing) and not each.was_cut_off]
    record = HuntRecord(_note(study, batches), journal)
    name = f"{study.launch.suite} of {study.launch.backend}"
    for batch in batches:
        if batch.position is None and batch.breakdown:
            forced = isinstance(batch.launch.work, Drawing) and batch.launch.work.algorithms
            text = f"{name} could not start on {counted(batch.launch.ranks, 'rank')}: {batch.breakdown.reason}"
            (record.note["problems"] if forced else record.errors).append(text)
    leads = read_leads(journal)
    if not (folder / done_file(study.folder)).exists():
        record.errors.append(f"{name} did not run to its end; the same command carries on")
    elif not (record.note["cases"] or leads or record.errors):
        record.errors.append(f"{name} found no case that it could run; allow it more values")
    record.findings = [_finding(lead, record.note["library"], folder) for lead in leads if lead.drawn]
    return record


def merge_findings(findings: list[Row]) -> list[Row]:
    """One for each fault, the gravest first. A known failure never hides one that is not known."""
    alike = defaultdict(list)
    for row in findings:
        alike[row["finding_id"], row["known"]].append(row)
    merged = []
    for rows in alike.values():
        first = min(rows, key=lambda row: not row["confirmed"])
        others = sorted({row["cause"] for row in rows} - {first["cause"]})
        merged.append(first | {"sightings": len(rows), "other_causes": "\n".join(others)})
    return sorted(merged, key=lambda row: (row["algorithm"] != "auto", not row["confirmed"], SEVERITY[row["status"]]))


def _note(study: Hunt, batches: list[Attempt]) -> HuntNote:
    covered: dict[str, Counter[str]] = {axis: Counter() for axis in COUNTED_AXES}
    for batch in batches:
        for axis, value, count in batch.covered.get("values", ()):
            covered[axis][value] += count
    launch = study.launch
    return HuntNote(
        suite=launch.suite,
        backend=launch.backend,
        soc=launch.soc,
        mpi=launch.mpi,
        environment=launch.environment,
        library=next((batch.library for batch in batches if batch.library), ""),
        seconds=round(sum(batch.covered.get("seconds", 0) for batch in batches), 1),
        cases=sum(batch.covered.get("cases", 0) for batch in batches),
        skipped=sum(batch.covered.get("skipped", 0) for batch in batches),
        covered={axis: dict(sorted(counts.items(), key=_in_order)) for axis, counts in covered.items() if counts},
        problems=[],
    )


def _in_order(count: tuple[str, int]) -> tuple[int, str]:
    value = count[0]
    return int(value) if value.isdecimal() else 0, value


def _finding(lead: Lead, library: str, folder: Path) -> Row:
    launch, first_sighting = lead.batch.launch, sighting_of(lead.batch)
    assert lead.drawn and first_sighting
    case, sighting = lead.failures[-1] if lead.shrunk else (lead.drawn, first_sighting)
    # What did not fail again was not shrunk, so only its symptom tells it from others.
    fault = fault_of(case) if lead.shrunk else (sighting.status, sighting.cause)
    row = case_row(case) | sighting._asdict()
    row |= {
        "finding_id": hash_value(
            [case.backend, case.soc, case.mpi, case.environment, case.nodes, case.thread_level, fault]
        ),
        "suite": launch.suite,
        "library": library,
        "simulated": BACKENDS[case.backend].simulated,
        "log": (sighting.log or lead.batch.folder / LAUNCHER_LOG).relative_to(folder).as_posix(),
        "needs": needs(case) if lead.shrunk else "",
        "why_unconfirmed": _why_unconfirmed(lead),
    }
    if lead.reproduction and isinstance(work := lead.reproduction.launch.work, Reproducing):
        row["reproducer"] = keep_reproducer(work, folder)
        row["output"] = log_tail(lead.reproduction.folder / LAUNCHER_LOG)
    return row | {"confirmed": not row["why_unconfirmed"]}


def _why_unconfirmed(lead: Lead) -> str:
    if not lead.shrunk:
        return "it did not fail again in a fresh launch, so an earlier case may have done the damage"
    if not (attempt := lead.reproduction):
        return "it failed again in a fresh launch, but has no reproducer"
    lines = (attempt.folder / LAUNCHER_LOG).read_text(errors="replace").splitlines()
    if not any(line.startswith(Reproducing.BEGINS) for line in lines):
        return "its reproducer could not be built or started"
    return "its reproducer passed" if read_end(attempt.folder).get("code") == 0 else ""
