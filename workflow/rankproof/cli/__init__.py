"""The `rankproof` command. Each subcommand is `command` in the module `rankproof.cli.<name>_command`."""

import importlib
import pkgutil
from typing import Any

import click

from rankproof import __version__
from rankproof.model.errors import UsageError
from rankproof.quick_start import collect_rarely

_SUFFIX = "_command"


class _Refusal(click.ClickException):
    exit_code = 2


class _Commands(click.Group):
    """Imports only the subcommand that is asked for."""

    def list_commands(self, ctx: click.Context) -> list[str]:
        names = (module.name for module in pkgutil.iter_modules(__path__))
        return [name.removesuffix(_SUFFIX) for name in names if name.endswith(_SUFFIX)]

    def get_command(self, ctx: click.Context, cmd_name: str) -> click.Command | None:
        if cmd_name not in self.list_commands(ctx):
            return None
        command: click.Command = importlib.import_module(f"{__name__}.{cmd_name}{_SUFFIX}").command
        return command

    def invoke(self, ctx: click.Context) -> Any:
        collect_rarely()
        try:
            return super().invoke(ctx)
        except (UsageError, OSError) as error:
            raise _Refusal(str(error)) from error


@click.group(cls=_Commands, context_settings={"help_option_names": ["-h", "--help"]})
@click.version_option(__version__, prog_name="rankproof")
def main() -> None:
    """Check that collectives are right on every rank, and as fast as last release.

    \b
    Exit status:
      0  PASS: all that was asked was tried, and holds
      1  FAIL
      2  bad usage, a bad config or a missing tool
      3  UNDECIDED: nothing failed, but something that was asked is not shown
    """
