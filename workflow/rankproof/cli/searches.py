"""What the commands that run one search share: their options, and a config that holds only that search."""

import shutil
from collections.abc import Callable
from pathlib import Path
from typing import Any

import click

from rankproof.cli.folder_options import folder_options
from rankproof.launch.mpis import embedded_mpi
from rankproof.plan.config import JOB_KEYS
from rankproof.plan.loader import load_config

_ABOUT_SUITES = ("baseline", "versus", "floors")


def search_options(function: Callable[..., None]) -> Callable[..., None]:
    config = click.option("--config", "-c", type=click.Path(path_type=Path), help="A config. Its suites are not run.")
    return config(folder_options(function))


def search_config(key: str, path: Path | None, settings: dict[str, Any]) -> dict[str, Any]:
    whole = load_config(path).resolved() if path else {}
    values = {name: value for name, value in whole.items() if name not in (*JOB_KEYS, *_ABOUT_SUITES)}
    values[key] = whole.get(key, {}) | settings
    mpiexec = shutil.which("mpiexec")
    is_site_own = mpiexec and Path(mpiexec).resolve() != Path(embedded_mpi().mpiexec).resolve()
    if is_site_own and not (values.get("mpi") or values[key].get("mpi")):
        values["mpi"] = {"site": {"launcher": mpiexec}}
    return values
