"""Opening a run in its results folder. From here on, nothing in the folder may claim an earlier verdict."""

import json
import shutil
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from pathlib import Path

from filelock import BaseFileLock, FileLock, Timeout

from rankproof.model.config_text import dump_config
from rankproof.model.errors import MissingToolError, UsageError
from rankproof.model.folder import SUMMARIES, TABLES, read_versioned, require_disk_space, withdraw_summaries, write_text
from rankproof.model.hashing import hash_sources, hash_value
from rankproof.model.plan import (
    BASELINE,
    BUILT,
    CONFIG_FILE,
    ERRORS,
    PASSED,
    PLAN_FILE,
    REPORTED,
    RUNS,
    STATE,
    Plan,
    done_file,
)
from rankproof.model.records import DONE_FILE, LOADED_FILE, NEVER_STARTED, attempt_folders
from rankproof.model.study import Study
from rankproof.plan.config import Config
from rankproof.plan.draft import draft_plan
from rankproof.plan.request import Request
from rankproof.plan.resolve import resolve_plan
from rankproof.plan.whole_nodes import with_rank_counts
from rankproof.survey.site import Site


@dataclass
class Run:
    plan: Plan
    pending: list[Study]
    is_current: bool  # the summaries are those of this very plan
    lock: BaseFileLock  # held for as long as the run is


def open_run(request: Request) -> Run:
    out = request.out
    with _noting_earlier_results(out):
        config = request.load_config()
        _require_own_folder(out, config)
        (out / STATE).mkdir(parents=True, exist_ok=True)
        require_disk_space(out)
        lock = _lock(out)
        with _withdrawing_on_failure(request):
            loaded = {path.parent.name: _read_loaded(path) for path in (out / RUNS).glob(f"*/{LOADED_FILE}")}
            site = Site(request.executor, out / STATE)
            draft = draft_plan(request, with_rank_counts(config, site.ranks_that_fit))
            files = sorted(set().union(*loaded.values()))
            survey = site.survey(draft.plan.launches, draft.open_families, files, draft.forcing_suites)
            config, plan, signatures = resolve_plan(draft, survey)
            if config.baseline:
                _admit_baseline(plan, config)

    # Nodes that cannot be probed may have changed, so there only an unfinished run is carried on.
    fresh = request.fresh or (not survey.saw_nodes and all(is_done(out, study) for study in plan.studies))
    outdated = {
        study.folder
        for study in plan.studies
        if fresh
        or _left_no_result(out, study)
        or not loaded.get(study.folder, {}).items() <= signatures.get(study.folder, {}).items()
    }
    finished = {study.folder for study in plan.studies if is_done(out, study)} - outdated
    outdated |= {study.folder for study in plan.studies if not finished.issuperset(study.after)}
    pending = [study for study in plan.studies if study.folder in outdated or not is_done(out, study)]
    is_current = not pending and (out / REPORTED).exists() and (out / REPORTED).read_text() == plan.evidence_state(out)
    if not (request.dry_run or is_current):
        withdraw_summaries(out)
        stale = [BUILT, ERRORS, *(f"{RUNS}/{folder}" for folder in outdated)]
        if request.fresh and not request.only:
            stale.append(RUNS)  # with the launches of earlier configs
        for name in stale:
            shutil.rmtree(out / name, ignore_errors=True)
        _write_inputs(out, plan, config)
    return Run(plan, pending, is_current, lock)


@contextmanager
def _noting_earlier_results(out: Path) -> Iterator[None]:
    try:
        yield
    except UsageError as error:
        if (out / "summary.json").exists():
            error.args = (f"{error}\nNothing was run: what {out} holds is from an earlier run.",)
        raise


@contextmanager
def _withdrawing_on_failure(request: Request) -> Iterator[None]:
    """A bad config changes nothing. After a missing tool or Ctrl-C, the last verdict may not be this machine's."""
    try:
        yield
    except BaseException as error:
        is_bad_config = isinstance(error, UsageError) and not isinstance(error, MissingToolError)
        if not (is_bad_config or request.dry_run):
            withdraw_summaries(request.out)
        raise


def _require_own_folder(out: Path, config: Config) -> None:
    if (out / PLAN_FILE).exists():
        try:
            read_versioned(out / PLAN_FILE)
        except UsageError as error:
            raise UsageError(f"{error}; or choose another folder") from None
    elif taken := [name for name in (*SUMMARIES, RUNS, BASELINE, CONFIG_FILE) if (out / name).exists()]:
        raise UsageError(
            f"{out} holds {taken[0]} but no {PLAN_FILE}, so it is not the folder of a run; choose another folder"
        )
    if (old := config.baseline) and (old == out.resolve() or old.is_relative_to((out / RUNS).resolve())):
        raise UsageError(f"the baseline is {old}, which this run would overwrite; copy it, or choose another folder")


def _lock(out: Path) -> BaseFileLock:
    """Unlike Snakemake's own lock, this one goes with a killed process."""
    lock = FileLock(out / STATE / "lock")
    try:
        lock.acquire(timeout=2)
    except Timeout:
        raise UsageError(f"another run is using {out}; wait for it, or choose another folder") from None
    return lock


def _read_loaded(path: Path) -> dict[str, str]:
    with suppress(ValueError):
        return dict(json.loads(path.read_bytes()))
    return {str(path): "unreadable"}


def is_done(out: Path, study: Study) -> bool:
    return (out / done_file(study.folder)).exists()


def _left_no_result(out: Path, study: Study) -> bool:
    folder = out / RUNS / study.folder
    lost_its_journal = not attempt_folders(folder) and not study.after  # a later study may have had nothing to launch
    return is_done(out, study) and ((folder / DONE_FILE).read_text() == NEVER_STARTED or lost_its_journal)


def _admit_baseline(plan: Plan, config: Config) -> None:
    """Before any launch, so that hours of running do not end in a refusal."""
    from rankproof.analysis.comparing.setups import require_same_hardware
    from rankproof.analysis.results import read_results

    assert config.baseline
    hosts = read_results(config.baseline).manifest["hosts"]
    if not (config.allow_other_hardware or plan.only):
        require_same_hardware(hosts, plan.hosts)
    plan.key = hash_value([plan.key, hash_sources(_tables_in(config.baseline))])


def _tables_in(folder: Path) -> list[Path]:
    """An earlier release wrote fewer."""
    return [folder / name for name in TABLES if (folder / name).exists()]


def _write_inputs(out: Path, plan: Plan, config: Config) -> None:
    """With them, the folder can be collected, reported and repeated wherever it is moved."""
    (out / PASSED).unlink(missing_ok=True)
    plan.write(out / PLAN_FILE)
    if config.baseline and config.baseline != (out / BASELINE).resolve():
        (out / BASELINE).mkdir(exist_ok=True)
        for table in _tables_in(config.baseline):
            shutil.copyfile(table, out / BASELINE / table.name)
    write_text(out / CONFIG_FILE, dump_config(config.resolved() | ({"baseline": BASELINE} if config.baseline else {})))
