"""`rankproof init`."""

import shlex
from pathlib import Path

import click

from rankproof.model.common.errors import UsageError
from rankproof.model.common.paths import CONFIGS

_DEFAULT = "default"
_TEMPLATES = {_DEFAULT if path.stem == "config" else path.stem: path for path in sorted(CONFIGS.glob("*.yaml"))}


@click.command()
@click.argument("file", type=click.Path(dir_okay=False, path_type=Path), default="config.yaml")
@click.option("--template", type=click.Choice(list(_TEMPLATES), case_sensitive=False), default=_DEFAULT)
def command(file: Path, template: str) -> None:
    """Write a commented config to FILE (config.yaml), to edit."""
    file.parent.mkdir(parents=True, exist_ok=True)
    try:
        with file.open("xb") as config:
            config.write(_TEMPLATES[template].read_bytes())
    except FileExistsError:
        raise UsageError(f"{file} exists already; name another file") from None
    click.echo(f"Wrote {file}. Run it with: rankproof run --config {shlex.quote(str(file))}")
