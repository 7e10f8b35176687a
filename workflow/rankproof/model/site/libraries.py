"""Which shared libraries a process really has."""

import ctypes
import hashlib
import os
import re
from functools import cache
from pathlib import Path

from rankproof.model.common.errors import MissingToolError


@cache
def content_hash(path: Path) -> str:
    """A reproducible build gives another library the same size and time."""
    import xxhash  # here, since benchmarks.gpu runs ranks with NumPy alone

    try:
        with path.open("rb") as file:
            return hashlib.file_digest(file, xxhash.xxh3_64).hexdigest()[:8]
    except OSError:
        return "unreadable"


def file_signature(path: str | Path) -> str:
    return f"{os.path.realpath(path)} ({content_hash(Path(path))})"


def preloaded_libraries() -> list[str]:
    """The entries of LD_PRELOAD. The loader goes on without one that it cannot load, so that is an error here."""
    names = [name for name in re.split("[ :]", os.environ.get("LD_PRELOAD", "")) if name]
    for name in names:
        try:
            ctypes.CDLL(name, os.RTLD_NOLOAD | os.RTLD_LAZY)
        except OSError as error:
            raise MissingToolError(f"LD_PRELOAD names {name}, which could not be loaded ({error})") from None
    return names
