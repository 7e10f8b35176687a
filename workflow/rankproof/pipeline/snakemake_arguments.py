"""What Snakemake's own command line asks for."""

import contextlib
import io
import os
from collections.abc import Sequence

from rankproof.model.common.errors import UsageError

# Snakemake's options with which it only looks.
_LOOKING = ("dryrun", "lint", "dag", "rulegraph", "filegraph", "list_rules", "list_target_rules", "summary", "unlock")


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
