"""The results folder: its version, and writing to it safely."""

import json
from pathlib import Path
from typing import Any

from rankproof.model.errors import UsageError

FORMAT_VERSION = 1

REPORTS = ("summary.json", "summary.md", "junit.xml", "report.html")
TABLES = (
    "manifest.json",
    *(f"{table}.csv" for table in ("cases", "ranks", "samples", "training", "curves", "comparison")),
)
# What states a verdict, or is made from the records: gone as soon as there is new work to do.
SUMMARIES = (*REPORTS, *TABLES)


def write_text(path: Path, text: str) -> None:
    """A reader sees the old file or the new one, never half."""
    partial = path.with_name(f".{path.name}.partial")
    partial.write_text(text, encoding="utf-8", errors="replace")
    partial.replace(path)


def read_versioned(path: Path) -> dict[str, Any]:
    try:
        content: dict[str, Any] = json.loads(path.read_bytes())
        newer = content["format_version"] > FORMAT_VERSION
    except (OSError, ValueError, KeyError, TypeError) as error:
        raise UsageError(f"{path.parent} is not a whole results folder: cannot read {path.name} ({error})") from error
    if newer:
        raise UsageError(
            f"{path.parent} has format version {content['format_version']}, and this rankproof reads up to "
            f"{FORMAT_VERSION}; upgrade rankproof"
        )
    return content


def withdraw_summaries(folder: Path) -> None:
    for name in SUMMARIES:
        (folder / name).unlink(missing_ok=True)
