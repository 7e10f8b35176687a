"""From tables to what people and CI servers read."""

from pathlib import Path

from rankproof.analysis.judging.verdict import Verdict
from rankproof.analysis.results import Results
from rankproof.model.kinds import KIND_OF_FILE
from rankproof.model.stored.folder import REPORTS, write_text
from rankproof.model.stored.own_files import remove_own, write_own
from rankproof.report.findings import gather_findings
from rankproof.report.junit import junit_xml
from rankproof.report.page import report_html
from rankproof.report.summaries import summary_json, summary_markdown

__all__ = ["write_reports"]


def write_reports(results: Results, folder: Path) -> Verdict:
    """Write report.html, summary.md, junit.xml and summary.json: a folder that has the last has them all."""
    folder.mkdir(parents=True, exist_ok=True)
    for name in REPORTS:
        (folder / name).unlink(missing_ok=True)
    for name in KIND_OF_FILE:
        remove_own(folder, name)
    findings = gather_findings(results)
    for name, text in (file for section in findings.sections for file in section.files.items()):
        write_own(folder, name, text)
    write_text(folder / "report.html", report_html(results, findings, folder))
    write_text(folder / "summary.md", summary_markdown(results, findings))
    write_text(folder / "junit.xml", junit_xml(results, findings))
    write_text(folder / "summary.json", summary_json(results, findings))
    return findings.verdict
