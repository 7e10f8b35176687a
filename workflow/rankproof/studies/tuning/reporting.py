"""Where an MPI library's default algorithm is slower than the best that it has, and which settings passed."""

from collections.abc import Iterator
from typing import NamedTuple

from rankproof.analysis.collecting.algorithms import UNCONFIRMED
from rankproof.analysis.results import Manifest, Results, study_notes, untimed_suites
from rankproof.analysis.rows import Row, records
from rankproof.model.common.phrases import counted, listing
from rankproof.report.labels import full_labels
from rankproof.report.section import MOST_ROWS, Line, Section
from rankproof.report.text import one_line
from rankproof.studies.tuning.gains import against_default, slow_defaults
from rankproof.studies.tuning.notes import TuningNote


class Tuning(NamedTuple):
    compared: int  # cases
    slower: int
    threshold: float
    rows: list[Row]  # the worst of the slower
    stacks: list[TuningNote]  # none in a folder from before settings were checked


def section(results: Results) -> Section:
    lines = [one_line(line, 1000) for line in tuning_lines(results.manifest)]
    tuning = _against_defaults(results)
    return Section(
        "algorithms",
        "Algorithms" if tuning else "",
        after="speed",
        template="tuning/section.html.j2",
        content={"tuning": tuning},
        lines=[Line(f"TUNING {line}") for line in lines],
        summary={"tuning": lines},
    )


def tuning_lines(manifest: Manifest) -> Iterator[str]:
    """One for each stack whose algorithms were timed."""
    for note in study_notes(manifest, "tunings"):
        stack = ", ".join(filter(None, [note["mpi"] or "embedded", note["environment"]]))
        withheld = listing([f"{each['algorithm']} for {each['collective']}" for each in note["withheld"]])
        if note["config"]:
            outcome = f"{note['config']} passed {counted(note['passed'], 'case')}"
        else:
            why = note["unfinished"] or f"no {'other ' if withheld else ''}algorithm was timed faster than the default"
            outcome = f"no settings written: {why}"
        yield f"{stack}: {outcome}" + (f"; withheld {withheld}" if withheld else "")


def _against_defaults(results: Results) -> Tuning | None:
    cases = results.cases
    if not ((cases["backend"] == "mpi") & (cases["algorithm"] != "auto")).any():
        return None
    timed = against_default(cases, untimed_suites(results.manifest))
    if timed.empty:
        return None
    threshold, stacks = results.manifest["config"]["threshold"], study_notes(results.manifest, "tunings")
    withheld = {
        (note["mpi"], note["environment"], each["collective"], each["algorithm"])
        for note in stacks
        for each in note["withheld"]
    }
    slow = slow_defaults(timed, threshold)
    shown = slow.head(MOST_ROWS)
    shown = shown.assign(
        label=full_labels(shown.assign(algorithm="auto")),
        unconfirmed=shown["reason"].str.contains(UNCONFIRMED),
        withheld=shown.set_index(["mpi", "environment", "collective", "algorithm"]).index.isin(withheld),
    )
    compared = len(timed.drop_duplicates(["suite", "default_id"]))
    return Tuning(compared, len(slow), threshold, records(shown), stacks)
