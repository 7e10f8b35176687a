"""Gives the light package the whole one's files and metadata, less torch and what needs it."""

import tomllib
from pathlib import Path
from typing import Any

from hatchling.builders.hooks.plugin.interface import BuildHookInterface
from hatchling.builders.wheel import WheelBuilder
from hatchling.metadata.plugin.interface import MetadataHookInterface
from packaging.requirements import Requirement

WHOLE = Path(__file__).resolve().parents[1]
LEFT_OUT = ("torch", "accelerate")


class WholeMetadata(MetadataHookInterface):
    def update(self, metadata: dict[str, Any]) -> None:
        project = tomllib.loads((WHOLE / "pyproject.toml").read_text())["project"]
        metadata |= {key: project[key] for key in ("license", "requires-python", "scripts")}
        metadata["dependencies"] = [each for each in project["dependencies"] if Requirement(each).name not in LEFT_OUT]


class WholeFiles(BuildHookInterface):
    def initialize(self, version: str, build_data: dict[str, Any]) -> None:
        files = WheelBuilder(str(WHOLE)).recurse_included_files()
        build_data["force_include"] |= {file.path: file.distribution_path for file in files}
