"""The shell commands that run a part of a results folder again."""

import shlex
import shutil
import sys
from pathlib import Path

from rankproof.model.plan import CONFIG_FILE


def rerun_command(subcommand: str, folder: Path) -> str:
    program = ["rankproof"] if shutil.which("rankproof") else [sys.executable, "-m", "rankproof"]
    folder = folder.absolute()
    return shlex.join(
        [*program, subcommand, "--config", str(folder / CONFIG_FILE), "--out", str(folder / "rerun"), "--fresh"]
    )
