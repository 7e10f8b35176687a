"""`rankproof run`."""

import sys
from pathlib import Path
from typing import Any

import click

from rankproof.cli.folder_options import folder_options
from rankproof.pipeline.driver import DEFAULT_ARGUMENTS, Snakemake
from rankproof.pipeline.snakemake_arguments import read_snakemake_arguments

_PATH = click.Path(path_type=Path)


@click.command()
@click.option("--config", "-c", type=_PATH, help="The config file. Without one, the default validation runs.")
@folder_options
@click.option("--ranks", metavar="N[,N...]", help="Replace every suite's rank counts.")
@click.option("--soc", "socs", multiple=True, metavar="NAME", help="Add a SoC's kernels.")
@click.option("--suite", "suites", multiple=True, metavar="NAME", help="Run only this suite or training.")
@click.option("--case", "cases", multiple=True, metavar="ID", help="Run only the case with this id.")
@click.option("--executor", metavar="NAME", help="Submit jobs through this Snakemake executor, such as slurm.")
@click.option("--verbose", "-v", is_flag=True, help="Show Snakemake's own text.")
@click.argument("snakemake_args", nargs=-1, metavar="[-- SNAKEMAKE_ARGS]")
def command(
    config: Path | None,
    folder: dict[str, Any],
    ranks: str | None,
    socs: tuple[str, ...],
    suites: tuple[str, ...],
    cases: tuple[str, ...],
    executor: str | None,
    verbose: bool,
    snakemake_args: tuple[str, ...],
) -> None:
    """Build, run, collect and report. A run that was cut off carries on; a finished one is measured again."""
    arguments = [*snakemake_args, *(["--executor", executor] if executor else [])]
    executor, dry_run = read_snakemake_arguments(arguments, DEFAULT_ARGUMENTS)
    with Snakemake(executor) as snakemake:
        # Only now, so that they load side by side with Snakemake.
        from rankproof.cli.running import run_pipeline
        from rankproof.plan.request import Request

        request = Request(
            config=config,
            ranks=ranks,
            socs=socs,
            suites=suites,
            cases=cases,
            executor=executor,
            dry_run=dry_run,
            **folder,
        )
        sys.exit(run_pipeline(request, snakemake, arguments, verbose))
