"""What a run is asked to do, on the command line of rankproof or of Snakemake."""

import contextlib
import io
import os
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

from rankproof.model.errors import UsageError
from rankproof.plan.config import Config
from rankproof.plan.fields import unknown
from rankproof.plan.loader import DEFAULT_CONFIG, load_config, parse_config

# Snakemake's options with which it only looks.
_LOOKING = ("dryrun", "lint", "dag", "rulegraph", "filegraph", "list_rules", "list_target_rules", "summary", "unlock")


@dataclass(frozen=True)
class Request:
    out: Path
    config: Path | None = None
    fresh: bool = False
    ranks: str | None = None  # replaces every suite's rank counts
    socs: Sequence[str] = ()  # are added to the config's
    suites: Sequence[str] = ()  # only these
    cases: Sequence[str] = ()
    executor: str = "local"
    dry_run: bool = False

    @property
    def only(self) -> list[str]:
        """What was picked from the config, if it is not to run whole."""
        return [*(f"suite {name}" for name in self.suites), *(f"case {case_id}" for case_id in self.cases)]

    def load_config(self) -> Config:
        config = load_config(self.config)
        if not (self.ranks or self.socs):
            return config
        values = config.resolved()
        values["soc"] = [*values["soc"], *self.socs]
        for job in (*values["suites"], *values["training"]) if self.ranks else ():
            job |= {"ranks": self.ranks, "ranks_per_node": None}
        try:
            return parse_config(values, self.config or DEFAULT_CONFIG)
        except UsageError as error:
            raise UsageError(f"with the ranks replaced by {self.ranks}, {error}") from None

    def narrow(self, config: Config) -> Config:
        """To what was picked, and then without the baseline, whose other cases would all be missing."""
        if not self.only:
            return config
        names = [job.name for job in config.jobs]
        if strange := [name for name in self.suites if name not in names]:
            raise UsageError(str(unknown("suite", strange[0], names)))
        picked = {
            kind: [job for job in getattr(config, kind) if job.name in (self.suites or names)]
            for kind in ("suites", "training")
        }
        return config.model_copy(update=picked | {"baseline": None})


def read_snakemake_arguments(arguments: Sequence[str], defaults: Sequence[str] = ()) -> tuple[str, bool]:
    """The executor, and whether nothing will be run. Snakemake's own parser knows its profiles.

    `rankproof run` gives its `defaults`.
    """
    if not arguments and "SNAKEMAKE_PROFILE" not in os.environ:
        return "local", False
    from snakemake.cli import parse_args

    with contextlib.redirect_stderr(said := io.StringIO()):
        try:
            _, options = parse_args([*arguments, *defaults])
        except SystemExit as stop:
            if not stop.code:
                raise
            raise UsageError(said.getvalue().strip().rpartition("\n")[2]) from None
    if options.touch or options.executor == "touch":
        raise UsageError("--touch would mark launches as finished that have not run")
    if defaults and (options.config or options.configfile or options.directory):
        raise UsageError("Snakemake's --config, --configfile and --directory are set by rankproof; see `run --help`")
    dry_run = options.executor == "dryrun" or any(getattr(options, name) for name in _LOOKING)
    return options.executor if options.executor not in (None, "dryrun") else "local", dry_run
