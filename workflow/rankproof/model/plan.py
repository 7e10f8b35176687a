"""A plan: every launch of a run, and what was found of the machines that it runs on."""

import json
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any, NamedTuple, Self

from rankproof.model.algorithms import Algorithm
from rankproof.model.case import Case
from rankproof.model.errors import UsageError
from rankproof.model.folder import FORMAT_VERSION, STATE, read_versioned, write_text
from rankproof.model.launch import Launch
from rankproof.model.records import DONE_FILE
from rankproof.model.study import FixedList, Hunt, Screen, Sides, Study, Tuning, Versus

PLAN_FILE = "plan.json"
CONFIG_FILE = "resolved-config.yaml"
RUNS = "runs"
BASELINE = "baseline"
ERRORS = f"{STATE}/errors"  # a file for each stage of this run that failed
REFUSED = ".refused"  # the suffix of such a file when the fault is the user's to fix
BUILT = f"{STATE}/built"
UNFINISHED = f"{STATE}/unfinished"  # from the start of a run until it has reported on all its studies
PASSED = f"{STATE}/passed"


def done_file(study_folder: str) -> str:
    """Within the results folder."""
    return f"{RUNS}/{study_folder}/{DONE_FILE}"


class Skipped(NamedTuple):
    """A case that is known beforehand not to run."""

    suite: str
    case: Case
    reason: str


class Build(NamedTuple):
    library: str
    soc: str
    path: Path
    launch: Launch  # the first that needs it: its set-up and its nodes are the build's


@dataclass
class Plan:
    config: dict[str, Any]  # resolved
    launches: list[Launch]
    skipped: list[Skipped]
    hosts: dict[str, Any] = field(default_factory=dict)
    versions: dict[str, str] = field(default_factory=dict)
    environments: dict[str, dict[str, str]] = field(default_factory=dict)  # libraries' settings, by launch folder
    not_found: list[str] = field(default_factory=list)
    embedded_mpi: str = ""  # the real path of its library
    cluster: dict[str, str] = field(default_factory=dict)  # variables that Snakemake removes from a submitted job
    only: list[str] = field(default_factory=list)  # the suites or cases that were picked from the config
    sides: Sides | None = None
    versus: list[Versus] = field(default_factory=list)
    hunts: list[Hunt] = field(default_factory=list)
    screens: list[Screen] = field(default_factory=list)
    tunings: list[Tuning] = field(default_factory=list)
    algorithms: dict[str, list[Algorithm]] = field(default_factory=dict)  # of each MPI that a suite asked, by its name
    kept: list[str] = field(default_factory=list)  # the folders of the studies that an earlier run measured
    baseline_created: str = ""

    @property
    def runnable(self) -> list[Launch]:
        return [launch for launch in self.launches if not launch.why_skipped]

    @property
    def studies(self) -> list[Study]:
        return [*map(FixedList, self.runnable), *self.versus, *self.tunings, *self.hunts, *self.screens]

    def builds(self) -> dict[str, Build]:
        """By the name of the folder that each is built in."""
        return {
            Path(path).parent.name: Build(library, Path(path).parents[1].name, Path(path), launch)
            for launch in reversed([study.launch for study in self.studies])
            for library, path in launch.libraries.items()
        }

    def write(self, path: Path) -> None:
        launches = [launch.to_json() for launch in self.launches]
        skipped = [(suite, case.axes(), reason) for suite, case, reason in self.skipped]
        versus = [vars(study) | {"old": study.old.folder, "new": study.new.folder} for study in self.versus]
        content = {"format_version": FORMAT_VERSION} | vars(self) | {"launches": launches, "skipped": skipped}
        content["algorithms"] = {mpi: list(map(vars, offered)) for mpi, offered in self.algorithms.items()}
        content["screens"] = [vars(study) | {"launch": study.launch.to_json()} for study in self.screens]
        content["tunings"] = list(map(_tuning_to_json, self.tunings))
        write_text(path, json.dumps(content | {"versus": versus, "hunts": list(map(_hunt_to_json, self.hunts))}))

    @classmethod
    def read(cls, path: Path) -> Self:
        content = read_versioned(path)
        del content["format_version"]
        content.pop("key", None)  # of formats 1 and 2
        try:
            content["versus"] = [_read_versus(study, content["launches"]) for study in content.get("versus", ())]
            content["tunings"] = [_read_tuning(study, content["launches"]) for study in content.get("tunings", ())]
            content["hunts"] = list(map(_read_hunt, content.get("hunts", ())))
            content["screens"] = list(map(_read_screen, content.get("screens", ())))
            content["launches"] = [Launch.from_json(launch) for launch in content["launches"]]
            content["skipped"] = [Skipped(suite, Case.from_axes(axes), why) for suite, axes, why in content["skipped"]]
            content["sides"] = Sides(*content["sides"]) if content.get("sides") else None
            offered = content.get("algorithms", {})
            content["algorithms"] = {mpi: [Algorithm(**each) for each in offered[mpi]] for mpi in offered}
            return cls(**content)
        except (KeyError, TypeError, ValueError) as error:
            raise UsageError(f"{path} is damaged, or from a later rankproof: {error!r}") from error

    @staticmethod
    def read_study(path: Path, folder: str) -> Study:
        """Quicker than reading the whole plan, which every job would otherwise do."""
        content = read_versioned(path)
        for study in content.get("versus", ()):
            if study["folder"] == folder:
                return _read_versus(study, content["launches"])
        for study in content.get("hunts", ()):
            if study["folder"] == folder:
                return _read_hunt(study)
        for study in content.get("screens", ()):
            if study["launch"]["folder"] == folder:
                return _read_screen(study)
        for study in content.get("tunings", ()):
            if study["launch"]["folder"] == folder:
                return _read_tuning(study, content["launches"])
        return FixedList(_read_launch(folder, content["launches"]))


def _read_launch(folder: str, launches: list[dict[str, Any]]) -> Launch:
    return Launch.from_json(next(launch for launch in launches if launch["folder"] == folder))


def _read_versus(values: dict[str, Any], launches: list[dict[str, Any]]) -> Versus:
    sides: dict[str, Any] = {side: _read_launch(values[side], launches) for side in ("old", "new")}
    return Versus(**values | sides)


def _read_screen(values: dict[str, Any]) -> Screen:
    return Screen(Launch.from_json(values["launch"]), values["rounds"], values["nodes"], tuple(values["hosts"]))


def _tuning_to_json(study: Tuning) -> dict[str, Any]:
    algorithms = list(map(vars, study.algorithms))
    return vars(study) | {"launch": study.launch.to_json(), "timed": study.after, "algorithms": algorithms}


def _read_tuning(values: dict[str, Any], launches: list[dict[str, Any]]) -> Tuning:
    timed = tuple(_read_launch(folder, launches) for folder in values["timed"])
    algorithms = tuple(Algorithm(**each) for each in values["algorithms"])
    return Tuning(Launch.from_json(values["launch"]), timed, algorithms, values["threshold"])


def _hunt_to_json(hunt: Hunt) -> dict[str, Any]:
    launches = [launch.to_json() for launch in hunt.launches]
    return vars(hunt) | {"launches": launches, "algorithms": list(map(vars, hunt.algorithms))}


def _read_hunt(values: dict[str, Any]) -> Hunt:
    restored: dict[str, Any] = {
        "launches": tuple(map(Launch.from_json, values["launches"])),
        "algorithms": tuple(Algorithm(**each) for each in values["algorithms"]),
    }
    return Hunt(**values | restored)
