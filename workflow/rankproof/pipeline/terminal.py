"""The few lines that close a run on the terminal."""

import json
from collections import Counter
from datetime import UTC, datetime
from pathlib import Path

import click
import humanize

from rankproof.model.plan import ERRORS, REFUSED

_SHOWN_FAILURES = 8


def print_summary(folder: Path) -> int:
    """Print the verdict of a results folder, and return its exit status."""
    summary = json.loads((folder / "summary.json").read_bytes())
    passed = summary["verdict"] == "PASS"
    for failure in summary["failures"][:_SHOWN_FAILURES]:
        click.echo(f"  {failure}")
    if (hidden := len(summary["failures"]) - _SHOWN_FAILURES) > 0:
        click.echo(f"  and {hidden} more")
    for suspect in summary["suspects"][:_SHOWN_FAILURES]:
        click.echo(f"  SLOW {suspect}")
    if outcomes := Counter(summary["outcomes"]).most_common():
        click.echo(f"Against the baseline: {', '.join(f'{count} {outcome}' for outcome, count in outcomes)}")
    for doubt in summary["doubts"][:_SHOWN_FAILURES]:
        click.echo(f"  {doubt}")
    if summary["only"]:
        click.echo(f"Only {', '.join(summary['only'])}; the rest of the config was left out.")
    click.secho(f"{summary['verdict']}: {summary['tally']}", fg="green" if passed else "red", bold=True)
    for reason in summary["reasons"]:
        click.echo(f"  {reason}")
    click.echo(f"Report: {folder / 'report.html'}")
    return 0 if passed else 1


def print_age(folder: Path) -> None:
    created = datetime.fromisoformat(json.loads((folder / "manifest.json").read_bytes())["created"])
    age = humanize.naturaldelta(datetime.now(UTC) - created)
    when = f"{created.astimezone():%Y-%m-%d %H:%M %Z}"
    click.echo(f"Nothing to do: nothing has changed since these results were made, {age} ago ({when}).")
    click.echo("--fresh runs everything again.")


def print_outcome(folder: Path) -> int:
    """What stopped the pipeline itself, if anything, then the verdict. Returns the exit status."""
    errors = sorted((folder / ERRORS).glob("*"))
    for message in dict.fromkeys(error.read_text(errors="replace") for error in errors):
        click.echo(f"Error: {message}", err=True)
    status = print_summary(folder) if (folder / "summary.json").exists() else 1
    return 2 if any(error.suffix == REFUSED for error in errors) else status
