"""`rankproof nightly`."""

import shutil
import sys
from datetime import UTC, datetime
from pathlib import Path

import click

from rankproof.analysis.history.runs import MAX_FOLDERS, MAX_ROWS
from rankproof.analysis.results import read_results
from rankproof.cli.history_command import show_history
from rankproof.cli.running import run_pipeline
from rankproof.model.common.errors import UsageError
from rankproof.model.stored.folder import write_text
from rankproof.pipeline.driver import DEFAULT_ARGUMENTS, Snakemake
from rankproof.pipeline.snakemake_arguments import read_snakemake_arguments
from rankproof.pipeline.terminal import print_ruling
from rankproof.plan.config import Config
from rankproof.plan.request import Request

_NIGHTS, _HISTORY = "nights", "history"
_SUMMARY, _JUNIT = "summary.md", "junit.xml"  # the last night's, under names that a CI job can know
_MARK = ".rankproof-nightly"


@click.command()
@click.option("--config", "-c", type=click.Path(path_type=Path), required=True, help="The config file.")
@click.option("--out", "-o", type=click.Path(file_okay=False, path_type=Path), default="nightly", show_default=True)
@click.option("--executor", metavar="NAME", help="Submit jobs through this Snakemake executor, such as slurm.")
@click.argument("snakemake_args", nargs=-1, metavar="[-- SNAKEMAKE_ARGS]")
def command(config: Path, out: Path, executor: str | None, snakemake_args: tuple[str, ...]) -> None:
    """Run the config into a new folder, compare with its baseline, and update the history.

    The exit status is that of the run. The baseline is the one that the config names: no night ever takes its place.
    """
    _open_folder(out)
    arguments = [*snakemake_args, *(["--executor", executor] if executor else [])]
    executor, dry_run = read_snakemake_arguments(arguments, DEFAULT_ARGUMENTS)
    night = out / _NIGHTS / f"{datetime.now(UTC):%Y-%m-%d-%H%M%S}"
    request = Request(night, config, executor=executor, dry_run=dry_run)
    _require_fixed_reference(request.load_config(), config)
    with Snakemake(executor) as snakemake:
        status = run_pipeline(request, snakemake, arguments)
    if not (night / "summary.json").exists():
        sys.exit(status)
    shutil.copyfile(night / _JUNIT, out / _JUNIT)
    shutil.copyfile(night / _SUMMARY, out / _SUMMARY)
    try:
        _update_history(out, night)
    except UsageError as error:
        click.echo(f"Error: the history was not updated: {error}", err=True)
        sys.exit(status or 2)
    click.echo()
    print_ruling(night)
    sys.exit(status)


def _open_folder(out: Path) -> None:
    """From here on, the last night's verdict cannot be taken for this one's."""
    taken = [name for name in (_SUMMARY, _JUNIT, _HISTORY, _NIGHTS) if (out / name).exists()]
    if taken and not (out / _MARK).exists():
        raise UsageError(f"{out} holds a {taken[0]} that `rankproof nightly` did not write; choose another with --out")
    out.mkdir(parents=True, exist_ok=True)
    (out / _MARK).touch()
    for name in (_SUMMARY, _JUNIT):
        (out / name).unlink(missing_ok=True)


def _require_fixed_reference(config: Config, path: Path) -> None:
    timed = [suite.name for suite in config.suites if suite.is_timed]
    if timed and not (config.baseline or config.versus):
        raise UsageError(
            f"suite {timed[0]} is timed, and {path} has no `baseline`, so a slower night would pass. Give the suite "
            f"`repeats: 5`, make a baseline with `rankproof run --config {path} --out FOLDER`, and add "
            "`baseline: FOLDER`. To check results alone, set `timing: 0`"
        )


def _update_history(out: Path, night: Path) -> None:
    """Of the latest nights, as many as a history takes if none was more than twice as large as this one."""
    most = min(MAX_FOLDERS, MAX_ROWS // (2 * len(read_results(night).cases) + 1))
    nights = sorted(manifest.parent for manifest in (out / _NIGHTS).glob("*/manifest.json"))
    click.echo("\nThe history:")
    show_history(nights[-most:], out / _HISTORY)
    summaries = [(folder / _SUMMARY).read_text(encoding="utf-8") for folder in (night, out / _HISTORY)]
    write_text(out / _SUMMARY, "\n".join(summaries))
