"""Files of a results folder that a user may edit, or have of their own: reproducers, settings, a list of nodes.

A ledger says what we wrote, and nothing else is ever replaced or removed.
"""

import json
from contextlib import suppress
from pathlib import Path

from rankproof.model.common.hashing import hash_sources
from rankproof.model.stored.folder import write_text

_LEDGER = ".written.json"


def is_users(folder: Path, name: str) -> bool:
    """Whether there is a file of that name which we did not write, or which has been edited since."""
    path = folder / name
    return path.is_symlink() or (path.exists() and _ledger(folder).get(name) != hash_sources([path]))


def own_names(folder: Path) -> list[str]:
    return list(_ledger(folder))


def write_own(folder: Path, name: str, text: str) -> bool:
    """False, with nothing written, if a file of the user's with another text is in the way."""
    path = folder / name
    if is_users(folder, name):
        return path.is_file() and path.read_text(encoding="utf-8", errors="replace") == text
    path.parent.mkdir(parents=True, exist_ok=True)
    write_text(path, text)
    write_text(folder / _LEDGER, json.dumps(_ledger(folder) | {name: hash_sources([path])}))
    return True


def remove_own(folder: Path, start: str = "") -> None:
    """Remove our files whose names start so, and the folders that this leaves empty."""
    ledger = _ledger(folder)
    if not (names := [name for name in ledger if name.startswith(start)]):
        return
    for name in names:
        if (folder / name).resolve().is_relative_to(folder.resolve()) and not is_users(folder, name):
            (folder / name).unlink(missing_ok=True)
            with suppress(OSError):
                for parent in Path(name).parents[:-1]:
                    (folder / parent).rmdir()
        del ledger[name]
    write_text(folder / _LEDGER, json.dumps(ledger))


def _ledger(folder: Path) -> dict[str, str]:
    try:
        return dict(json.loads((folder / _LEDGER).read_bytes()))
    except (OSError, ValueError):
        return {}
