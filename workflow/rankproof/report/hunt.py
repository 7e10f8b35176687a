"""A hunt's findings, and what it covered, as they are shown."""

from typing import NamedTuple

from rankproof.analysis.judging.offered_entries import entry_for_finding
from rankproof.analysis.results import HuntNote, Results
from rankproof.analysis.rows import Row, records
from rankproof.model.config_text import dump_config
from rankproof.model.units import format_size
from rankproof.report.labels import case_labels, target_label

_AXIS_NAMES = {"send_type": "send type", "recv_type": "receive type", "in_place": "in place", "bytes": "size, up to"}
_VALUE_NAMES = {"": "predefined", "True": "yes", "False": "no"}


class Covered(NamedTuple):
    title: str
    note: HuntNote
    axes: dict[str, dict[str, int]]


def finding_rows(results: Results) -> list[Row]:
    """Each with a `title`, the `line` that tells it whole, its case's `label` and its `entry` for known_failures."""
    table = results.findings
    rows = records(table.assign(label=case_labels(table))) if len(table) else []
    for row in rows:
        row["title"] = f"{target_label(row)} {row['collective']}"
        needs = f"needs {row['needs']}" if row["needs"] else "seen once"
        state = "confirmed" if row["confirmed"] else "not confirmed"
        row["line"] = f"{row['status']} {row['title']}: {row['cause']}; {needs} ({state})"
        entry = entry_for_finding(row) | {"reason": "say why this is accepted"}
        row["entry"] = dump_config({"known_failures": [entry]}) if row["needs"] and not row["known"] else ""
    return rows


def covered(results: Results) -> list[Covered]:
    return [
        Covered(
            target_label(dict(note)),
            note,
            {_AXIS_NAMES.get(axis, axis): _named(axis, counts) for axis, counts in note["covered"].items()},
        )
        for note in results.manifest.get("hunts", ())
    ]


def _named(axis: str, counts: dict[str, int]) -> dict[str, int]:
    if axis == "bytes":
        return {format_size(int(size)): count for size, count in counts.items()}
    return {_VALUE_NAMES.get(value, value): count for value, count in counts.items()}
