"""What the tests share."""

import os
import subprocess
import sys
from pathlib import Path

import pytest

REPO = Path(__file__).resolve().parents[2]
SHARED = REPO.parent / "shared"


def require(present, what):
    """Skip on a user's machine, but fail in CI, where everything must run."""
    if not present:
        (pytest.fail if os.environ.get("CI") else pytest.skip)(f"needs {what}")


def rankproof(*arguments, cwd=None, env=None, timeout=600):
    """Run the command as a user would; `.stdout` holds both streams."""
    return subprocess.run(
        [sys.executable, "-m", "rankproof", *map(str, arguments)],
        cwd=cwd,
        env=os.environ | (env or {}),
        stdout=subprocess.PIPE,
        stderr=subprocess.STDOUT,
        text=True,
        timeout=timeout,
    )
