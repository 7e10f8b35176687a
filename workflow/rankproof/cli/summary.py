"""The few lines that close a run on the terminal."""

import json
from pathlib import Path

import click

_SHOWN_FAILURES = 8


def print_summary(folder: Path) -> int:
    """Print the verdict of a results folder, and return its exit status."""
    summary = json.loads((folder / "summary.json").read_bytes())
    passed = summary["verdict"] == "PASS"
    for failure in summary["failures"][:_SHOWN_FAILURES]:
        click.echo(f"  {failure}")
    if (hidden := len(summary["failures"]) - _SHOWN_FAILURES) > 0:
        click.echo(f"  and {hidden} more")
    click.secho(f"{summary['verdict']}: {summary['tally']}", fg="green" if passed else "red", bold=True)
    for reason in summary["reasons"]:
        click.echo(f"  {reason}")
    click.echo(f"Report: {folder / 'report.html'}")
    return 0 if passed else 1
