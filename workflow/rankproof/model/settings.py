"""What rank 0 found out about the settings that it was given."""

import json
from dataclasses import asdict, dataclass, field
from pathlib import Path
from typing import Self

from rankproof.model.folder import write_text

SETTINGS_FILE = "settings.json"  # in an attempt's folder


@dataclass
class SettingsReport:
    rejected: dict[str, str] = field(default_factory=dict)  # by variable: a sentence that says why
    doubts: list[str] = field(default_factory=list)  # a sentence for each setting that may have changed nothing
    folders: dict[str, bool] = field(default_factory=dict)  # of the config's LD_LIBRARY_PATH: was anything loaded?

    def write(self, attempt: Path) -> None:
        write_text(attempt / SETTINGS_FILE, json.dumps(asdict(self)))

    @classmethod
    def read(cls, attempt: Path) -> Self:
        path = attempt / SETTINGS_FILE
        return cls(**json.loads(path.read_bytes())) if path.exists() else cls()
