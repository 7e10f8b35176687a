"""summary.json for scripts, and summary.md for a pull request."""

import json

from rankproof.analysis.results import Results
from rankproof.analysis.rows import records
from rankproof.model.folder import FORMAT_VERSION
from rankproof.report.changes import doubts
from rankproof.report.findings import Findings
from rankproof.report.headline import best_figures, timed_cases
from rankproof.report.templates import render
from rankproof.report.text import one_line

_MARKDOWN_ROWS = 20  # a list; it keeps the file under the 65,536 characters of a GitHub comment


def summary_json(results: Results, findings: Findings) -> str:
    verdict = findings.verdict
    summary = {
        "format_version": FORMAT_VERSION,
        "verdict": verdict.word,
        "counts": verdict.counts,
        "simulated": verdict.simulated,
        "injected": verdict.injected,
        "outcomes": verdict.outcomes,
        "created": results.manifest["created"],
        "only": results.manifest.get("only", []),
        "tally": verdict.tally,
        "reasons": [one_line(reason) for reason in verdict.reasons],
        "failures": [one_line(group.line) for group in findings.groups],
        "suspects": [one_line(suspect.text) for suspect in findings.suspects],
        "doubts": [f"{count} inconclusive: {one_line(reason)}" for reason, count in doubts(results.comparison)],
        "caveats": [one_line(caveat) for caveat in findings.caveats],
    }
    return json.dumps(summary, indent=2) + "\n"


def summary_markdown(results: Results, findings: Findings) -> str:
    first = next((group for group in findings.groups if group.table == "cases"), None)
    return render(
        "summary.md.j2",
        **vars(findings),
        manifest=results.manifest,
        rerun=first and results.cases["rerun"].iloc[first.rows[0]],
        best=best_figures(timed_cases(results.cases)),
        training=records(results.training),
        doubts=doubts(results.comparison),
        limit=_MARKDOWN_ROWS,
    )
