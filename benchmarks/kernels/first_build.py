"""A library as the first release builds it."""

import subprocess
import sys
from pathlib import Path

from benchmarks.support import environment_for, first_release


def first_build(library: str) -> Path:
    root, program = first_release(), f"from rankproof.toolchain.build import build; print(build({library!r}))"
    built = subprocess.check_output([sys.executable, "-c", program], cwd=root, env=environment_for(root), text=True)
    return Path(built.strip())
