"""`rankproof report`."""

import sys
from pathlib import Path

import click

from rankproof import __version__
from rankproof.analysis import first_release
from rankproof.analysis.collecting.collect import collect
from rankproof.analysis.results import Results, read_results, upgraded, write_results
from rankproof.model.common.errors import UsageError
from rankproof.model.plan import PLAN_FILE
from rankproof.model.stored.withheld import forget_withheld, holds_withheld
from rankproof.pipeline.earlier_run import lacks_records, lock_folder
from rankproof.pipeline.terminal import print_summary
from rankproof.report import write_reports

_KEPT = (
    "Note: this release reads a command's output differently from the one that made the folder, so the tables are "
    "kept as they were. To read that output anew, give the files in the `log` column to `rankproof import`."
)


@click.command()
@click.argument("folder", type=click.Path(exists=True, file_okay=False, path_type=Path), default="results")
def command(folder: Path) -> None:
    """Write the report of a results folder again, wherever it has been moved. Nothing is run.

    The tables are collected anew from the ranks' records, if the folder still has them all.
    """
    # A run that is still going would take this report for its own.
    lock = lock_folder(folder, "report a copy of it") if holds_withheld(folder) else None
    if (folder / PLAN_FILE).exists() and not lacks_records(folder):
        results = collect(folder)
        if _would_rename_cases(folder, results):
            click.echo(_KEPT, err=True)
        else:
            write_results(upgraded(results) if first_release.planned(results.manifest["config"]) else results, folder)
    write_reports(read_results(folder), folder)
    if lock:  # the run was killed, and left its values behind
        forget_withheld(folder)
        lock.release()
    sys.exit(print_summary(folder))


def _would_rename_cases(folder: Path, collected: Results) -> bool:
    """A stored folder keeps its case ids, and those of another tool's rows depend on how we read its output."""
    if not (collected.cases["timer"] == "tool").any():
        return False
    try:
        stored = read_results(folder)
    except UsageError:
        return False
    printed = stored.cases.loc[stored.cases["timer"] == "tool", "case_id"]
    return stored.manifest["rankproof"] != __version__ and not printed.isin(collected.cases["case_id"]).all()
