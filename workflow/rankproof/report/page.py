"""report.html: one file that opens offline."""

from pathlib import Path

from rankproof.analysis.results import Results
from rankproof.report.findings import Findings
from rankproof.report.templates import render


def report_html(results: Results, findings: Findings, folder: Path) -> str:
    return render("report.html.j2", **vars(findings))
