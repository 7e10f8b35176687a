"""A plan: every launch of a run, and what was found of the machines that it runs on."""

import json
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any, NamedTuple, Self

from rankproof.model.case import Case
from rankproof.model.folder import FORMAT_VERSION, read_versioned, write_text
from rankproof.model.launch import Launch

PLAN_FILE = "plan.json"
CONFIG_FILE = "resolved-config.yaml"
RUNS = "runs"
BASELINE = "baseline"
STATE = ".rankproof"  # scratch: nothing in it is evidence


class Skipped(NamedTuple):
    """A case that is known beforehand not to run."""

    suite: str
    case: Case
    reason: str


@dataclass
class Plan:
    config: dict[str, Any]  # resolved
    launches: list[Launch]
    skipped: list[Skipped]
    hosts: dict[str, Any] = field(default_factory=dict)
    versions: dict[str, str] = field(default_factory=dict)
    environment: dict[str, str] = field(default_factory=dict)
    not_found: list[str] = field(default_factory=list)
    key: str = ""  # a hash of all that the tables and the report depend on

    def write(self, path: Path) -> None:
        launches = [launch.to_json() for launch in self.launches]
        skipped = [(suite, case.axes(), reason) for suite, case, reason in self.skipped]
        content = {"format_version": FORMAT_VERSION} | vars(self) | {"launches": launches, "skipped": skipped}
        write_text(path, json.dumps(content))

    @classmethod
    def read(cls, path: Path) -> Self:
        content = read_versioned(path)
        del content["format_version"]
        content["launches"] = [Launch.from_json(launch) for launch in content["launches"]]
        content["skipped"] = [Skipped(suite, Case.from_axes(axes), why) for suite, axes, why in content["skipped"]]
        return cls(**content)
