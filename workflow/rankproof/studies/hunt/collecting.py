"""From the hunts' journals to findings.csv, and to what the manifest says that they covered."""

import json
from collections import Counter, defaultdict
from dataclasses import dataclass, field
from pathlib import Path

from rankproof.analysis.collecting.collector import Collector
from rankproof.analysis.collecting.reproducers import keep_reproducer
from rankproof.analysis.judging.known_failures import mark_known
from rankproof.analysis.results import Results, set_study_notes
from rankproof.analysis.rows import Row
from rankproof.analysis.tables import case_row, make_table
from rankproof.evidence.journal import Attempt, read_end
from rankproof.model.axes import cell_of
from rankproof.model.backends import BACKENDS
from rankproof.model.common.hashing import hash_value
from rankproof.model.common.phrases import counted
from rankproof.model.plan import done_file
from rankproof.model.status import SEVERITY
from rankproof.model.stored.records import LAUNCHER_LOG, log_tail
from rankproof.model.work import Drawing, Reproducing
from rankproof.studies.hunt.coverage import COUNTED_AXES
from rankproof.studies.hunt.extent import Extent
from rankproof.studies.hunt.features import GRADES
from rankproof.studies.hunt.leads import Lead, read_leads
from rankproof.studies.hunt.reach import extent_of
from rankproof.studies.hunt.study import Hunt
from rankproof.studies.hunt.tables import FINDINGS, HuntNote


@dataclass
class HuntRecord:
    note: HuntNote
    findings: list[Row] = field(default_factory=list)
    errors: list[str] = field(default_factory=list)


class Collecting(Collector[Hunt]):
    def add_to(self, results: Results) -> Results:
        if not self.studies:
            return results
        hunts = [read_hunt(*each, self.folder) for each in zip(self.studies, self.journals, strict=True)]
        set_study_notes(results.manifest, "hunts", (hunt.note for hunt in hunts))
        results.manifest["errors"] += dict.fromkeys(error for hunt in hunts for error in hunt.errors)
        rows = [row for hunt in hunts for row in hunt.findings]
        marked = mark_known(make_table(FINDINGS, rows), self.plan.config.get("known_failures", []))
        rows = [row | {"known": known} for row, known in zip(rows, marked["known"], strict=True)]
        results.study_tables["findings"] = make_table(FINDINGS, merge_findings(rows))
        return results


def read_hunt(study: Hunt, journal: list[Attempt], folder: Path) -> HuntRecord:
    batches = [each for each in journal if isinstance(each.launch.work, Drawing) and not each.was_cut_off]
    record = HuntRecord(_note(study, batches))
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
    record.findings = findings_of(study, leads, record.note["library"], folder)
    return record


def findings_of(study: Hunt, leads: list[Lead], library: str, folder: Path) -> list[Row]:
    """A row for each lead. Those of one fault share what is known of its extent."""
    by_fault = defaultdict(list)
    for lead in (lead for lead in leads if lead.drawn and not lead.is_echo(leads)):
        by_fault[lead.fault].append(lead)
    rows = []
    for alike in by_fault.values():
        reach = _reach(study, alike) if alike[0].failures and alike[0].keeps_symptom else {}
        rows += [_finding(lead, library, folder) | reach for lead in alike]
    return rows


def merge_findings(findings: list[Row]) -> list[Row]:
    """One for each fault, the gravest first. A known failure never hides one that is not known."""
    alike = defaultdict(list)
    for row in findings:
        alike[row["finding_id"], row["known"]].append(row)
    merged = []
    for rows in alike.values():
        first = min(rows, key=lambda row: not row["confirmed"])
        causes = {cause for row in rows for cause in (row["cause"], *row["other_causes"].splitlines())}
        others = sorted(causes - {first["cause"]})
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


def _reach(study: Hunt, leads: list[Lead]) -> Row:
    """Of one fault. Only its first lead had its variants probed."""
    extent = extent_of(study, leads[0])
    shrunk, others = [lead.failures[-1].case for lead in leads], extent.failing.get("collective", [])
    limiting = extent.limiting_axes()
    shown = {axis: extent.shown_with(axis) + [getattr(case, axis) for case in shrunk] for axis in ("ranks", *GRADES)}
    shown["collective"] = [case.collective for case in (*shrunk, *others)]
    causes = set().union(*map(_causes, leads), *(leads[0].alike[case].causes for case in others))
    least = [extent.least_bytes or 0, *(case.bytes for case in shrunk)]
    stored = {
        "shown_with": {axis: list(dict.fromkeys(map(cell_of, values))) for axis, values in shown.items()},
        "limiting": limiting,
        "min_size": min(least) or None,
        "max_size": extent.most_bytes and max(extent.most_bytes, *(case.bytes for case in (*shrunk, *others))),
        "causes": sorted(causes),
    }
    return {"needs": extent.needs, "extent": json.dumps(stored)}


def _causes(lead: Lead) -> set[str]:
    """Of its simplest case, and of how it was first seen, if that was in another way."""
    last = lead.failures[-1].sighting if lead.failures else lead.first
    if not lead.keeps_symptom:
        return {last.cause}
    return {*last.causes, *(lead.first.causes if lead.first.status != last.status else ())}


def _finding(lead: Lead, library: str, folder: Path) -> Row:
    launch = lead.batch.launch
    assert lead.drawn
    case, sighting = lead.failures[-1] if lead.failures else (lead.drawn, lead.first)
    row = case_row(case) | {"status": sighting.status, "cause": sighting.cause, "reason": sighting.reason}
    row |= {
        "finding_id": hash_value(
            [case.backend, case.soc, case.mpi, case.environment, case.nodes, case.thread_level, lead.fault]
        ),
        "other_causes": "\n".join(sorted(_causes(lead) - {sighting.cause})),
        "suite": launch.suite,
        "library": library,
        "simulated": BACKENDS[case.backend].simulated,
        "log": (sighting.log or lead.batch.folder / LAUNCHER_LOG).relative_to(folder).as_posix(),
        "needs": Extent(case).needs if lead.shrunk else "",
        "why_unconfirmed": _why_unconfirmed(lead),
    }
    if lead.reproduction and isinstance(work := lead.reproduction.launch.work, Reproducing):
        row["reproducer"] = keep_reproducer(work, folder)
        row["output"] = log_tail(lead.reproduction.folder / LAUNCHER_LOG)
    return row | {"confirmed": not row["why_unconfirmed"]}


def _why_unconfirmed(lead: Lead) -> str:
    if not lead.tries:
        return "the hunt ran out of time before it was followed up"
    if not lead.shrunk:
        return "it did not fail again in a fresh launch, so an earlier case may have done the damage"
    if not (attempt := lead.reproduction):
        return "it failed again in a fresh launch, but has no reproducer"
    lines = (attempt.folder / LAUNCHER_LOG).read_text(errors="replace").splitlines()
    if not any(line.startswith(Reproducing.BEGINS) for line in lines):
        return "its reproducer could not be built or started"
    return "its reproducer passed" if read_end(attempt.folder).get("code") == 0 else ""
