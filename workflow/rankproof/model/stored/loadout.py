"""A loadout: the libraries, preloads and settings that a rank really had. Ranks with the same one share its file."""

import json
from contextlib import suppress
from dataclasses import asdict, dataclass, field
from pathlib import Path
from typing import NamedTuple, Self

from rankproof.model.common.hashing import hash_value


class Deviation(NamedTuple):
    item: str
    value: str | None  # None if there is no such item
    usual: str | None


@dataclass(frozen=True)
class Loadout:
    """A file is given by its real path and a hash of its content."""

    started: bool = False  # the library has, and so has loaded its plug-ins
    libraries: dict[str, str] = field(default_factory=dict)  # those that communicate, by name
    preloads: dict[str, str] = field(default_factory=dict)  # by what asks for them, such as LD_PRELOAD
    variables: dict[str, str] = field(default_factory=dict)
    files: dict[str, str] = field(default_factory=dict)  # each setting of a settings file, and each tuning file

    def deviations_from(self, usual: Self) -> list[Deviation]:
        parts = ["preloads", "variables"]
        if self.started == usual.started:  # a rank that died in start-up lacks the rest for that reason alone
            parts = ["preloads", "libraries", "variables", "files"]
        pairs = [(getattr(self, part), getattr(usual, part)) for part in parts]
        return [
            Deviation(item, own.get(item), theirs.get(item))
            for own, theirs in pairs
            for item in sorted(own | theirs)
            if own.get(item) != theirs.get(item)
        ]

    def store(self, attempt: Path) -> str:
        """Returns its id. Only the first rank that has it writes."""
        loadout_id = hash_value(asdict(self))
        with suppress(FileExistsError), loadout_file(attempt, loadout_id).open("x") as file:
            file.write(json.dumps(asdict(self), indent=2))
        return loadout_id

    @classmethod
    def read(cls, attempt: Path, loadout_id: str) -> Self | None:
        """None if its writer was killed."""
        try:
            return cls(**json.loads(loadout_file(attempt, loadout_id).read_bytes()))
        except (OSError, ValueError):
            return None


def loadout_file(attempt: Path, loadout_id: str) -> Path:
    return attempt / f"loadout-{loadout_id}.json"
