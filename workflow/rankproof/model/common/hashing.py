"""Stable short hashes, for case ids and for the names of build and launch folders."""

import hashlib
import json
from collections.abc import Iterable
from pathlib import Path


def hash_value(value: object, digits: int = 12) -> str:
    return hashlib.sha256(json.dumps(value, sort_keys=True).encode()).hexdigest()[:digits]


def hash_sources(paths: Iterable[Path]) -> str:
    """Hash files and folders by content, so that moving a checkout changes nothing."""
    digest = hashlib.sha256()
    for path in paths:
        for file in sorted(path.rglob("*")) if path.is_dir() else [path]:
            if file.is_file() and "__pycache__" not in file.parts:
                digest.update(file.relative_to(path.parent).as_posix().encode())
                digest.update(file.read_bytes())
    return digest.hexdigest()[:12]
