"""The run that a results folder already holds, and making room for the next without losing it."""

import re
import shutil
from collections.abc import Iterator
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path
from typing import Any, Self

from filelock import BaseFileLock, FileLock, Timeout

from rankproof.model.common.errors import UsageError
from rankproof.model.kinds import KIND_OF_FILE
from rankproof.model.plan import BASELINE, CONFIG_FILE, PLAN_FILE, RUNS, UNFINISHED, Plan, done_file
from rankproof.model.stored.folder import REPRODUCERS, STATE, SUMMARIES, TABLES, read_versioned
from rankproof.model.stored.own_files import is_users, own_names, remove_own, write_own
from rankproof.model.stored.records import DONE_FILE, NEVER_STARTED, attempt_folders
from rankproof.model.study import Study

PREVIOUS = "previous"

_SET_ASIDE = ".set-aside"  # in PREVIOUS: that folder is ours
_TOP_FILES = (*SUMMARIES, CONFIG_FILE, PLAN_FILE)
_STUDY_FOLDER = re.compile(r".+-[0-9a-f]{12}")


def is_whole_run(config: dict[str, Any], only: list[str]) -> bool:
    """A sign-off, and neither a part of one nor a search."""
    return not only and bool(config.get("suites") or config.get("training"))


def require_own_folder(out: Path) -> None:
    """Refuse a folder with files that a run would replace, but did not write."""
    has_previous = (out / PREVIOUS / _SET_ASIDE).exists()
    taken = [name for name in (*_TOP_FILES, RUNS, BASELINE) if (out / name).exists()]
    if taken and not (PLAN_FILE in taken or has_previous):
        raise UsageError(
            f"{out} holds {taken[0]} but no {PLAN_FILE}, so it is not the folder of a run; choose another folder"
        )
    if (out / PREVIOUS).exists() and not has_previous:
        raise UsageError(f"{out / PREVIOUS} is where a run keeps the one before, and is taken; choose another folder")


def lock_folder(out: Path, otherwise: str) -> BaseFileLock:
    """Unlike Snakemake's own lock, this one goes with a killed process."""
    lock = FileLock(out / STATE / "lock")
    try:
        lock.acquire(timeout=2)
    except Timeout:
        raise UsageError(f"another run is using {out}; wait for it, or {otherwise}") from None
    return lock


def lacks_records(out: Path) -> bool:
    """Whether someone has removed launches that the tables were made from. Then the tables cannot be made again."""
    try:
        launches = read_versioned(out / "manifest.json")["launches"]
    except UsageError:
        launches = []
    return not ((out / RUNS).exists() and all(attempt_folders(out / note["folder"]) for note in launches))


@dataclass(frozen=True)
class EarlierRun:
    out: Path
    plan: Plan | None  # None if the folder holds no run

    @classmethod
    def in_folder(cls, out: Path) -> Self:
        try:
            return cls(out, Plan.read(out / PLAN_FILE) if (out / PLAN_FILE).exists() else None)
        except UsageError as error:
            raise UsageError(f"{error}; or choose another folder") from None

    @property
    def is_whole(self) -> bool:
        return bool(self.plan and is_whole_run(self.plan.config, self.plan.only))

    @property
    def is_finished(self) -> bool:
        if not self.plan or (self.out / UNFINISHED).exists():
            return False
        return lacks_records(self.out) or all(is_done(self.out, study) for study in self.plan.studies)

    def has_result_of(self, study: Study) -> bool:
        """One that failed in start-up has none, since the fault may be the site's."""
        folder = self.out / RUNS / study.folder
        has_journal = attempt_folders(folder) or study.after  # a later study may have had nothing to launch
        return bool(has_journal) and is_done(self.out, study) and (folder / DONE_FILE).read_text() != NEVER_STARTED

    def require_room_for(self, plan: Plan, baseline: Path | None) -> None:
        out = self.out.resolve()
        if baseline and (baseline == out or any(baseline.is_relative_to(out / name) for name in (RUNS, PREVIOUS))):
            raise UsageError(f"the baseline is {baseline}, which this run would replace; copy it to another folder")
        if baseline and baseline != out / BASELINE and (out / BASELINE / "summary.json").exists():
            raise UsageError(f"{self.out / BASELINE} is where the baseline is copied to, and holds results; move it")
        for name, kind in KIND_OF_FILE.items():
            if kind in plan.config and is_users(out, name):
                raise UsageError(f"the {kind} would replace {self.out / name}, which may be yours; move it")

    def set_aside(self, kept: list[str]) -> None:
        """Move the run to PREVIOUS, whole, and leave a copy of the `kept` studies.

        A run that has no results never takes the place of one that has.
        """
        assert self.plan
        out, previous = self.out, self.out / PREVIOUS
        never_started = not (any(map(self.has_result_of, self.plan.studies)) or lacks_records(out))
        if never_started and (previous / PLAN_FILE).exists():
            return
        previous.mkdir(exist_ok=True)
        (previous / _SET_ASIDE).touch()
        _remove_run(previous)
        for path in (
            *out.glob(f"{REPRODUCERS}/*/reproducer.*"),
            *(out / name for name in (*own_names(out), *KIND_OF_FILE)),
        ):
            if path.is_file() and path.resolve().is_relative_to(out.resolve()):
                write_own(previous, path.relative_to(out).as_posix(), path.read_text("utf-8", errors="replace"))
        if self.plan.config.get("baseline"):
            copy_tables(out / BASELINE, previous / BASELINE)
        for name in _TOP_FILES:
            with suppress(FileNotFoundError):
                (out / name).replace(previous / name)
        for folder in _study_folders(out):
            (previous / RUNS).mkdir(exist_ok=True)
            move = shutil.copytree if folder.name in kept else shutil.move
            move(folder, previous / RUNS / folder.name)

    def remove_studies(self, kept: list[str]) -> None:
        for folder in _study_folders(self.out):
            if folder.name not in kept:
                shutil.rmtree(folder)


def is_done(out: Path, study: Study) -> bool:
    return (out / done_file(study.folder)).exists()


def copy_tables(source: Path, target: Path) -> None:
    """An earlier release wrote fewer."""
    target.mkdir(exist_ok=True)
    for name in TABLES:
        (target / name).unlink(missing_ok=True)
        if (source / name).exists():
            shutil.copyfile(source / name, target / name)


def _study_folders(results: Path) -> Iterator[Path]:
    return (path for path in sorted((results / RUNS).glob("*/")) if _STUDY_FOLDER.fullmatch(path.name))


def _remove_run(results: Path) -> None:
    for name in (*_TOP_FILES, *(f"{BASELINE}/{table}" for table in TABLES)):
        (results / name).unlink(missing_ok=True)
    remove_own(results)
    for folder in _study_folders(results):
        shutil.rmtree(folder)
    for name in (RUNS, BASELINE):
        with suppress(OSError):
            (results / name).rmdir()
