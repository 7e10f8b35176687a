"""The `rankproof` command. Each subcommand is `command` in the module `rankproof.cli.<name>_command`, or a study's."""

import importlib
import pkgutil
from typing import Any

import click

from rankproof import __version__
from rankproof.model.common.errors import UsageError
from rankproof.model.kinds import kinds_with, module_of
from rankproof.quick_start import collect_rarely

_SUFFIX = "_command"


class _Refusal(click.ClickException):
    exit_code = 2


class _Commands(click.Group):
    """Imports only the subcommand that is asked for."""

    def list_commands(self, ctx: click.Context) -> list[str]:
        names = (module.name for module in pkgutil.iter_modules(__path__))
        return sorted(
            [*(name.removesuffix(_SUFFIX) for name in names if name.endswith(_SUFFIX)), *kinds_with("command")]
        )

    def get_command(self, ctx: click.Context, cmd_name: str) -> click.Command | None:
        if cmd_name not in self.list_commands(ctx):
            return None
        is_study = cmd_name in kinds_with("command")
        module = (
            module_of(cmd_name, "command") if is_study else importlib.import_module(f".{cmd_name}{_SUFFIX}", __name__)
        )
        command: click.Command = module.command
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
