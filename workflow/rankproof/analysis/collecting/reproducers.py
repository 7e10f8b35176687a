"""The `reproducers` folder of a run."""

import shutil
from pathlib import Path

import pandas as pd

from rankproof.analysis.rows import records
from rankproof.model.algorithms import offered_by
from rankproof.model.folder import REPRODUCERS, write_text
from rankproof.model.plan import Plan
from rankproof.model.status import BROKEN
from rankproof.model.work import Reproducing
from rankproof.reproducers.launches import reproducing

_MOST_OF_SUITES = 100
_ONE_FOR_EACH = ["suite", "backend", "mpi", "environment", "collective", "status", "cause"]


def clear_reproducers(folder: Path) -> None:
    shutil.rmtree(folder / REPRODUCERS, ignore_errors=True)


def keep_reproducer(work: Reproducing, folder: Path) -> str:
    """Each has a folder of its own, so that the commands in its head work as they stand."""
    path = folder / REPRODUCERS / f"{work.case.collective}-{work.case.case_id}" / work.file_name
    path.parent.mkdir(parents=True, exist_ok=True)
    write_text(path, work.source)
    return path.relative_to(folder).as_posix()


def with_reproducers(cases: pd.DataFrame, plan: Plan, libraries: dict[str, str], folder: Path) -> pd.DataFrame:
    """For the smallest case of each kind of failure in a suite. `libraries` names what each launch folder loaded."""
    # A failure that has a time only missed a floor.
    failed = cases[cases["status"].isin(BROKEN) & (cases["injected"] == "") & cases["time_us"].isna()]
    chosen = failed.sort_values(["ranks", "bytes"]).drop_duplicates(_ONE_FOR_EACH).head(_MOST_OF_SUITES)
    paths = cases["reproducer"].copy()
    for index, row in zip(chosen.index, records(chosen), strict=True):
        planned = (each for each in plan.runnable if each.suite == row["suite"] and row["case_id"] in each.task_ids)
        if not (launch := next(planned, None)) or launch.folder not in libraries:
            continue
        case = launch.cases[launch.task_ids.index(row["case_id"])]
        offered = offered_by(case.backend, case.mpi, plan.algorithms)
        forced = (each for each in offered if (each.collective, each.name) == (case.collective, case.algorithm))
        program = reproducing(launch, case, row["status"], "", libraries[launch.folder], next(forced, None))
        if program and isinstance(program.work, Reproducing):
            paths[index] = keep_reproducer(program.work, folder)
    return cases.assign(reproducer=paths)
