"""junit.xml: a test for each case and training run. It is green exactly when the verdict is PASS."""

from collections import Counter, defaultdict
from collections.abc import Iterator
from typing import NamedTuple
from xml.etree import ElementTree

from rankproof.analysis.judging.known_failures import expired_entries
from rankproof.analysis.judging.verdict import Verdict
from rankproof.analysis.results import Results
from rankproof.analysis.rows import Row, records
from rankproof.model.phrases import axis_phrase
from rankproof.model.status import Health, Ruling, Status
from rankproof.report.findings import FAILING_OUTCOMES
from rankproof.report.hunt import finding_rows
from rankproof.report.labels import case_labels, target_label, training_label
from rankproof.report.nodes import accusations
from rankproof.report.text import clip, one_line, printable

_EXPECTED = "EXPECTED_FAILURE"
_TAGS: dict[str, str | None] = {
    Status.PASS: None,
    _EXPECTED: "skipped",  # as pytest writes one
    Status.SKIP: "skipped",
    Status.UNCHECKED: "skipped",
    Status.CRASH: "error",
    Status.HANG: "error",
    Status.NOT_RUN: "error",
    Ruling.UNDECIDED: "error",
}
_COUNTS = {"failures": "failure", "errors": "error", "skipped": "skipped"}


class _Test(NamedTuple):
    suite: str
    subject: str
    name: str
    status: str
    message: str
    body: str = ""

    @property
    def tag(self) -> str | None:
        return _TAGS.get(self.status, "failure")


def junit_xml(results: Results, verdict: Verdict) -> str:
    tests = [
        *_cases(results),
        *_training(results),
        *_changes(results),
        *_hunts(results),
        *_nodes(results),
    ]
    tests += [_Test("rankproof", "known_failures", entry, Status.FAIL, entry) for entry in expired_entries(results)]
    if results.manifest["errors"] or (verdict.failures and not any(test.tag in ("failure", "error") for test in tests)):
        details = "\n\n".join(results.manifest["errors"])
        tests.append(_Test("rankproof", "run", "verdict", Status.FAIL, "; ".join(verdict.reasons), details))
    if verdict.word == Ruling.UNDECIDED:
        for text, remedy in verdict.questions:
            tests.append(_Test("rankproof", "undecided", text, Ruling.UNDECIDED, f"{text}; to decide it, {remedy}"))
    suites = defaultdict(list)
    for test in tests:
        suites[one_line(test.suite)].append(test)
    root = ElementTree.Element("testsuites", _totals(tests), name="rankproof")
    for name, members in suites.items():
        suite = ElementTree.SubElement(root, "testsuite", _totals(members), name=name)
        for test in members:
            names = {"classname": one_line(f"{name}.{test.subject}"), "name": one_line(test.name)}
            element = ElementTree.SubElement(suite, "testcase", names)
            if test.tag:
                message = one_line(f"{test.status}: {test.message}" if test.message else test.status)
                outcome = ElementTree.SubElement(element, test.tag, type=str(test.status), message=message)
                outcome.text = printable(clip(test.body, 4000))
    ElementTree.indent(root)
    return f'<?xml version="1.0" encoding="UTF-8"?>\n{ElementTree.tostring(root, encoding="unicode")}\n'


def _totals(tests: list[_Test]) -> dict[str, str]:
    tags = Counter(test.tag for test in tests)
    return {"tests": str(len(tests))} | {name: str(tags[tag]) for name, tag in _COUNTS.items()}


def _cases(results: Results) -> Iterator[_Test]:
    columns = ["case_id", "suite", "backend", "status", "reason", "simulated", "emulated", "injected", "log", "rerun"]
    for case in records(results.cases[[*columns, "reproducer", "known"]].assign(label=case_labels(results.cases))):
        name = f"{case['label']}{_marks(case)} [{case['case_id']}]"
        status, message = case["status"], case["reason"]
        if case["known"]:
            status, message = _EXPECTED, f"known failure ({case['known']}); {status}: {message}"
        yield _Test(case["suite"], case["backend"], name, status, message, _where_to_look(case))


def _training(results: Results) -> Iterator[_Test]:
    for run in records(results.training):
        name = f"{training_label(run)}, {axis_phrase('ranks', [run['ranks']])} [{run['run_id']}]"
        yield _Test("training", run["name"], name, run["status"], run["reason"], _where_to_look(run))


def _hunts(results: Results) -> Iterator[_Test]:
    for note in results.manifest.get("hunts", ()):
        if note["cases"]:
            yield _Test(note["suite"], note["backend"], f"drawn cases on {target_label(dict(note))}", Status.PASS, "")
    for row in finding_rows(results):
        status, message = row["status"], row["line"]
        if row["known"]:
            status, message = _EXPECTED, f"known failure ({row['known']}); {message}"
        name = f"{row['label']} [{row['case_id']}]"
        yield _Test(row["suite"], row["backend"], name, status, message, _where_to_look(row))


def _nodes(results: Results) -> Iterator[_Test]:
    statuses = {Health.GOOD: Status.PASS, Health.UNSURE: Status.UNCHECKED}
    links = [row for row in accusations(results) if "hosts" in row]
    for row in [*records(results.nodes), *links]:
        body = "\n".join(f"{key}: {row[key]}" for key in ("log", "rerun") if row[key])
        status = statuses.get(row["verdict"], row["verdict"])
        yield _Test("screen", "nodes", row.get("title") or row["host"], status, row["evidence"], body)


def _changes(results: Results) -> Iterator[_Test]:
    changes = results.comparison[results.comparison["outcome"].isin(FAILING_OUTCOMES)]
    suite = "versus" if "versus" in results.manifest else "baseline"
    for row in records(changes.assign(label=case_labels(changes))):
        name = f"{row['label']} [{row['case_id']}]"
        yield _Test(suite, f"{row['suite']}.{row['backend']}", name, row["outcome"], row["reason"])


def _marks(case: Row) -> str:
    marks = [mark for mark in ("simulated", "emulated") if case[mark]]
    if case["injected"]:
        marks.append(f"planted {case['injected']}")
    return "".join(f", {mark}" for mark in marks)


def _where_to_look(row: Row) -> str:
    if _TAGS.get(row["status"], "failure") in (None, "skipped"):
        return ""
    return "\n".join([row["reason"], *(f"{key}: {row[key]}" for key in ("log", "rerun", "reproducer") if row.get(key))])
