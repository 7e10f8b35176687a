"""Where an MPI library's default algorithm is slower than the best that it has, and which settings passed."""

from collections.abc import Iterator
from typing import NamedTuple

from rankproof.analysis.results import Manifest, Results, untimed_suites
from rankproof.analysis.rows import Row, records
from rankproof.model.phrases import counted, listing
from rankproof.report.labels import full_labels
from rankproof.tuning.gains import UNCONFIRMED, against_default, slow_defaults
from rankproof.tuning.notes import TuningNote


class Tuning(NamedTuple):
    compared: int  # cases
    slower: int
    threshold: float
    rows: list[Row]  # the worst of the slower
    stacks: list[TuningNote]  # none in a folder from before settings were checked


def tuning_lines(manifest: Manifest) -> Iterator[str]:
    """One for each stack whose algorithms were timed."""
    for note in manifest.get("tunings", []):
        stack = ", ".join(filter(None, [note["mpi"] or "embedded", note["environment"]]))
        withheld = listing([f"{each['algorithm']} for {each['collective']}" for each in note["withheld"]])
        if note["config"]:
            outcome = f"{note['config']} passed {counted(note['passed'], 'case')}"
        else:
            why = note["unfinished"] or f"no {'other ' if withheld else ''}algorithm was timed faster than the default"
            outcome = f"no settings written: {why}"
        yield f"{stack}: {outcome}" + (f"; withheld {withheld}" if withheld else "")


def tuning_section(results: Results, limit: int) -> Tuning | None:
    cases = results.cases
    if not ((cases["backend"] == "mpi") & (cases["algorithm"] != "auto")).any():
        return None
    timed = against_default(cases, untimed_suites(results.manifest))
    if timed.empty:
        return None
    threshold, stacks = results.manifest["config"]["threshold"], results.manifest.get("tunings", [])
    withheld = {
        (note["mpi"], note["environment"], each["collective"], each["algorithm"])
        for note in stacks
        for each in note["withheld"]
    }
    slow = slow_defaults(timed, threshold)
    shown = slow.head(limit)
    shown = shown.assign(
        label=full_labels(shown.assign(algorithm="auto")),
        unconfirmed=shown["reason"].str.contains(UNCONFIRMED),
        withheld=shown.set_index(["mpi", "environment", "collective", "algorithm"]).index.isin(withheld),
    )
    compared = len(timed.drop_duplicates(["suite", "default_id"]))
    return Tuning(compared, len(slow), threshold, records(shown), stacks)
