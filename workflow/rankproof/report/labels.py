"""What a row is called. A label carries every mark that changes how its figures may be read."""

import pandas as pd

from rankproof.analysis.rows import Row, label_rows
from rankproof.model.phrases import AXES, describe_axes
from rankproof.model.units import format_size

STACK_AXES = ("backend", "soc", "mpi", "environment", "simulated")
SERIES_AXES = (*STACK_AXES, "algorithm", "buffers", "timer", "emulated", "injected")
_TIMERS = {"python": "with Python call", "tool": "timed by its tool"}

# So that status never depends on colour alone.
SYMBOLS = {
    "PASS": "✓",
    "FAIL": "✕",
    "CRASH": "✕",
    "HANG": "✕",
    "NOT_RUN": "○",
    "SKIP": "\u2013",
    "UNCHECKED": "?",
    "REGRESSED": "▲",
    "NEW_FAILURE": "✕",
    "MISSING": "○",
    "STILL_FAILING": "✕",
    "INCONCLUSIVE": "?",
    "IMPROVED": "▼",
    "FIXED": "✓",
    "SAME": "=",
    "ADDED": "+",
    "UNTIMED": "\u2013",
}
_TONES = {
    "good": ("PASS", "IMPROVED", "FIXED"),
    "doubt": ("UNCHECKED", "INCONCLUSIVE"),
    "quiet": ("SKIP", "SAME", "ADDED", "UNTIMED"),
}
TONES = dict.fromkeys(SYMBOLS, "bad") | {kind: tone for tone, kinds in _TONES.items() for kind in kinds}


def stack_label(row: Row) -> str:
    """The backend, and what it ran on."""
    soc = row.get("soc") if row.get("soc") != "host" else ""
    parts = [row["backend"], soc, row["mpi"], row["environment"], "simulated" if row.get("simulated") else ""]
    return " · ".join(filter(None, parts)) or "unknown"


def stack_labels(table: pd.DataFrame) -> pd.Series:
    return label_rows(table, STACK_AXES, stack_label)


def series_label(row: Row) -> str:
    """One line of a chart: the stack and algorithm, then the kind of buffer and the other marks."""
    algorithm = f" {row['algorithm']}" if row["algorithm"] not in ("", "auto") else ""
    marks = [
        describe_axes({"buffers": row["buffers"]}),
        _TIMERS.get(row["timer"]),
        row["emulated"] and "emulated",
        row["injected"] and f"planted {row['injected']}",
    ]
    told = ", ".join(filter(None, marks))
    return stack_label(row | {"backend": row["backend"] + algorithm}) + f" ({told})" * bool(told)


def training_label(run: Row) -> str:
    planted = run["injected"] and f"planted {run['injected']}"
    return ", ".join(filter(None, [stack_label(run), run["trial"], planted]))


def case_labels(table: pd.DataFrame) -> pd.Series:
    """Such as "all_reduce 1 MiB, sum, float32, 4 ranks", for the cases or the comparison."""
    axes = label_rows(table, [axis for axis in AXES if axis in table], describe_axes)
    subject = label_rows(table, ["collective", "bytes"], _subject)
    return (subject + ", " + axes).map(lambda label: label.strip(", "))


def full_labels(table: pd.DataFrame) -> pd.Series:
    """The stack, then the case."""
    return stack_labels(table) + " " + labels_within_stack(table)


def labels_within_stack(table: pd.DataFrame) -> pd.Series:
    return case_labels(table.drop(columns=list(STACK_AXES)))


def _subject(row: Row) -> str:
    sized = row["bytes"] is not None and row["collective"] != "barrier"
    return f"{row['collective']} {format_size(row['bytes']) if sized else ''}".strip()
