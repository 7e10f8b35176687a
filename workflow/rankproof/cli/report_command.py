"""`rankproof report`."""

import sys
from pathlib import Path

import click

from rankproof.analysis import first_release
from rankproof.analysis.collecting.collect import collect
from rankproof.analysis.results import read_results, upgraded, write_results
from rankproof.model.plan import PLAN_FILE, RUNS
from rankproof.pipeline.terminal import print_summary
from rankproof.report import write_reports


@click.command()
@click.argument("folder", type=click.Path(exists=True, file_okay=False, path_type=Path), default="results")
def command(folder: Path) -> None:
    """Write the report of a results folder again, wherever it has been moved. Nothing is run.

    The tables are collected anew from the ranks' records, if the folder still has those.
    """
    if (folder / PLAN_FILE).exists() and (folder / RUNS).exists():
        results = collect(folder)
        write_results(upgraded(results) if first_release.planned(results.manifest["config"]) else results, folder)
    write_reports(read_results(folder), folder)
    sys.exit(print_summary(folder))
