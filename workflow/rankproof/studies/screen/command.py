"""`rankproof screen`."""

import sys
from pathlib import Path
from typing import Any

import click

from rankproof.cli.running import run_pipeline
from rankproof.cli.searches import search_config, search_options
from rankproof.pipeline.driver import Snakemake
from rankproof.plan.request import Request


@click.command()
@search_options
@click.option("--hosts", metavar="A,B,...", help="Only these nodes.  [default: the whole allocation]")
def command(config: Path | None, folder: dict[str, Any], hosts: str | None) -> None:
    """Find the nodes of the present Slurm allocation that give wrong data, hang, crash or are slow.

    It writes nodes.csv and bad-nodes.txt, and never drains a node. Unless the config names an MPI, it takes the one
    whose mpiexec is on PATH, or else the embedded one.
    """
    values = search_config("screen", config, {"hosts": hosts, "nodes": None} if hosts else {})
    with Snakemake("local") as snakemake:
        sys.exit(run_pipeline(Request(config=values, **folder), snakemake))
