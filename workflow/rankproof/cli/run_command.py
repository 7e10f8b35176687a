"""`rankproof run`."""

import re
import sys
from pathlib import Path

import click

from rankproof.cli.progress import showing_progress
from rankproof.model.folder import require_disk_space
from rankproof.model.plan import ERRORS, RUNS
from rankproof.model.records import DONE_FILE, log_tail
from rankproof.pipeline.driver import DEFAULT_ARGUMENTS, LOG_FILE, run_snakemake
from rankproof.pipeline.results_folder import Run, is_done, open_run
from rankproof.pipeline.snakemake_arguments import read_snakemake_arguments
from rankproof.pipeline.stages import conclude
from rankproof.pipeline.terminal import print_age, print_outcome
from rankproof.plan.request import Request

_SCHEDULER_ERROR = re.compile("sbatch: error|SLURM status is")
_PATH = click.Path(path_type=Path)
_FOLDER = click.Path(file_okay=False, path_type=Path)


@click.command()
@click.option("--config", "-c", type=_PATH, help="The config file. Without one, the default validation runs.")
@click.option("--out", "-o", type=_FOLDER, default="results", show_default=True, help="The results folder.")
@click.option("--fresh", is_flag=True, help="Run every launch again, changed or not.")
@click.option("--ranks", metavar="N[,N...]", help="Replace every suite's rank counts.")
@click.option("--soc", "socs", multiple=True, metavar="NAME", help="Add a SoC's kernels.")
@click.option("--suite", "suites", multiple=True, metavar="NAME", help="Run only this suite or training.")
@click.option("--case", "cases", multiple=True, metavar="ID", help="Run only the case with this id.")
@click.option("--executor", metavar="NAME", help="Submit jobs through this Snakemake executor, such as slurm.")
@click.option("--verbose", "-v", is_flag=True, help="Show Snakemake's own text.")
@click.argument("snakemake_args", nargs=-1, metavar="[-- SNAKEMAKE_ARGS]")
def command(
    config: Path | None,
    out: Path,
    fresh: bool,
    ranks: str | None,
    socs: tuple[str, ...],
    suites: tuple[str, ...],
    cases: tuple[str, ...],
    executor: str | None,
    verbose: bool,
    snakemake_args: tuple[str, ...],
) -> None:
    """Build, run, collect and report. Only what has changed is run again."""
    arguments = [*snakemake_args, *(["--executor", executor] if executor else [])]
    executor, dry_run = read_snakemake_arguments(arguments, DEFAULT_ARGUMENTS)
    request = Request(out, config, fresh, ranks, socs, suites, cases, executor, dry_run)
    sys.exit(run_pipeline(request, arguments, verbose))


def run_pipeline(request: Request, arguments: list[str], verbose: bool = False) -> int:
    """Returns the exit status."""
    run, out = open_run(request), request.out
    if request.dry_run:
        outdated = [f"{RUNS}/{study.folder}/{DONE_FILE}" for study in run.pending if is_done(out, study)]
        return run_snakemake(request, run.plan, arguments + (["--forcerun", *outdated] if outdated else []), None)
    if run.is_current and not (arguments or verbose):  # Snakemake takes seconds to find nothing to do
        print_age(out)
        return print_outcome(out)
    made = _summary_time(out)
    if verbose:
        code = run_snakemake(request, run.plan, arguments, None)
    else:
        with showing_progress(run, out) as tick:
            code = run_snakemake(request, run.plan, arguments, tick)
    if code:
        require_disk_space(out)
    if run.is_current and made == _summary_time(out):
        print_age(out)
    if code and not (verbose or any((out / ERRORS).glob("*"))):
        _explain_snakemake(run, out)
    conclude(out)
    return print_outcome(out)


def _explain_snakemake(run: Run, out: Path) -> None:
    """For a failure that is no stage's own: of Snakemake, or of the scheduler."""
    log = out / LOG_FILE
    if not _summary_time(out):  # it did not get as far as its handlers
        click.echo(f"Snakemake stopped; {log} ends:\n{log_tail(log, 1500)}", err=True)
    elif not all(is_done(out, study) for study in run.pending):
        lines = log_tail(log, 100_000).splitlines()
        for line in list(dict.fromkeys(line.strip() for line in lines if _SCHEDULER_ERROR.search(line)))[:5]:
            click.echo(line, err=True)
        click.echo(f"Not every launch finished; the same command carries on. Snakemake's log: {log}", err=True)


def _summary_time(out: Path) -> int:
    return (out / "summary.json").stat().st_mtime_ns if (out / "summary.json").exists() else 0
