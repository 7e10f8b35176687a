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
    def is_partial(self) -> bool:
        return bool(self.suites or self.cases)

    def load_config(self) -> Config:
        config = load_config(self.config)
        if not (self.ranks or self.socs or self.is_partial):
            return config
        values = config.resolved()
        values["soc"] = [*values["soc"], *self.socs]
        for name in self.suites:
            if name not in (names := [job.name for job in config.jobs]):
                raise UsageError(str(unknown("suite", name, names)))
        for kind in ("suites", "training"):
            values[kind] = [job for job in values[kind] if not self.suites or job["name"] in self.suites]
            for job in values[kind] if self.ranks else ():
                job |= {"ranks": self.ranks, "ranks_per_node": None}
        if self.is_partial:
            values.pop("baseline", None)  # whose other cases would all be missing
        return parse_config(values, self.config or DEFAULT_CONFIG)


def read_snakemake_arguments(arguments: Sequence[str], defaults: Sequence[str] = ()) -> tuple[str, bool]:
    """The executor, and whether nothing will be run. Snakemake's own parser knows its profiles."""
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
    dry_run = options.executor == "dryrun" or any(getattr(options, name) for name in _LOOKING)
    return options.executor if options.executor not in (None, "dryrun") else "local", dry_run
