"""The settings that ranks are given: which are secret, and what rank 0 found out about them."""

import json
import re
from dataclasses import asdict, dataclass, field
from pathlib import Path
from typing import Self

from rankproof.model.folder import write_text

SETTINGS_FILE = "settings.json"  # in an attempt's folder
_SECRET = re.compile("(?<!_P)KEY|TOKEN|SECRET|PASSW|CREDENTIAL|AUTH")  # a PKEY is an InfiniBand partition


def is_secret(variable: str) -> bool:
    return bool(_SECRET.search(variable))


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
