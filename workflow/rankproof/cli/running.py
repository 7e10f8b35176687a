"""Taking a request through the pipeline, and saying how it ended."""

import re
from collections.abc import Sequence
from pathlib import Path

import click

from rankproof.cli.progress import showing_progress
from rankproof.model.folder import require_disk_space
from rankproof.model.plan import ERRORS, done_file
from rankproof.model.records import log_tail
from rankproof.pipeline.driver import LOG_FILE, Snakemake
from rankproof.pipeline.results_folder import Run, is_done, open_run
from rankproof.pipeline.stages import conclude
from rankproof.pipeline.terminal import print_age, print_outcome
from rankproof.plan.request import Request

_SCHEDULER_ERROR = re.compile("sbatch: error|SLURM status is")


def run_pipeline(request: Request, snakemake: Snakemake, arguments: Sequence[str] = (), verbose: bool = False) -> int:
    """Returns the exit status."""
    run, out = open_run(request), request.out
    if request.dry_run:
        outdated = [done_file(study.folder) for study in run.pending if is_done(out, study)]
        return snakemake.look(out, run.plan, [*arguments, *(["--forcerun", *outdated] if outdated else [])])
    if run.is_current and not (arguments or verbose):  # Snakemake takes seconds to find nothing to do
        print_age(out)
        return print_outcome(out)
    made = _summary_time(out)
    if verbose:
        code = snakemake.run(out, run.plan, arguments, None)
    else:
        with showing_progress(run, out) as tick:
            code = snakemake.run(out, run.plan, arguments, tick)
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
