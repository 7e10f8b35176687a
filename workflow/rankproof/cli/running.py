"""Taking a request through the pipeline, and saying how it ended."""

import re
from collections.abc import Sequence
from pathlib import Path

import click

from rankproof.cli.progress import showing_progress
from rankproof.model.plan import ERRORS, done_file
from rankproof.model.stored.folder import require_disk_space
from rankproof.model.stored.records import log_tail
from rankproof.pipeline.driver import LOG_FILE, Snakemake
from rankproof.pipeline.earlier_run import is_done
from rankproof.pipeline.results_folder import Run, open_run
from rankproof.pipeline.stages import conclude
from rankproof.pipeline.terminal import print_outcome
from rankproof.plan.request import Request

_SCHEDULER_ERROR = re.compile("sbatch: error|SLURM status is")


def run_pipeline(request: Request, snakemake: Snakemake, arguments: Sequence[str] = (), verbose: bool = False) -> int:
    """Returns the exit status."""
    run = open_run(request)
    out = run.out
    if request.dry_run:
        outdated = [done_file(study.folder) for study in run.pending if is_done(out, study)]
        return snakemake.look(out, run.plan, [*arguments, *(["--forcerun", *outdated] if outdated else [])])
    if out != request.out:
        click.echo(f"{request.out} holds a whole run, so these results go to {out}")
    code = 0
    if verbose:
        code = snakemake.run(out, run.plan, arguments, None)
    elif run.pending or arguments:  # Snakemake takes seconds to find nothing to do
        with showing_progress(run) as tick:
            code = snakemake.run(out, run.plan, arguments, tick)
    if code:
        require_disk_space(out)
    if code and not (verbose or any((out / ERRORS).glob("*"))):
        _explain_snakemake(run, out)
    conclude(out)
    return print_outcome(out)


def _explain_snakemake(run: Run, out: Path) -> None:
    """For a failure that is no stage's own: of Snakemake, or of the scheduler."""
    log = out / LOG_FILE
    if not (out / "summary.json").exists():  # it did not get as far as its handlers
        click.echo(f"Snakemake stopped; {log} ends:\n{log_tail(log, 1500)}", err=True)
    elif not all(is_done(out, study) for study in run.pending):
        lines = log_tail(log, 100_000).splitlines()
        for line in list(dict.fromkeys(line.strip() for line in lines if _SCHEDULER_ERROR.search(line)))[:5]:
            click.echo(line, err=True)
        click.echo(f"Not every launch finished; the same command carries on. Snakemake's log: {log}", err=True)
