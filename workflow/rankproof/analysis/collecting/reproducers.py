"""The `reproducers` folder of a run."""

from itertools import count
from pathlib import Path

import pandas as pd

from rankproof.analysis.rows import records
from rankproof.model.calls.algorithms import offered_by
from rankproof.model.plan import Plan
from rankproof.model.status import BROKEN
from rankproof.model.stored.folder import REPRODUCERS
from rankproof.model.stored.own_files import write_own
from rankproof.model.work import Reproducing
from rankproof.reproducers.launches import reproducing

_MOST_OF_SUITES = 100
_NOT_ABOUT_DATA = ("memory leak", "file descriptor leak", "over the memory budget")  # a reproducer would pass
_ONE_FOR_EACH = ["suite", "backend", "mpi", "environment", "collective", "status", "cause"]


def keep_reproducer(work: Reproducing, folder: Path) -> str:
    """Each has a folder of its own, so that the commands in its head work as they stand. One that was edited stays."""
    homes = (f"{work.case.collective}-{work.case.case_id}" + f"-{number}" * (number > 1) for number in count(1))
    names = (f"{REPRODUCERS}/{home}/{work.file_name}" for home in homes)
    return next(name for name in names if write_own(folder, name, work.source))


def with_reproducers(cases: pd.DataFrame, plan: Plan, libraries: dict[str, str], folder: Path) -> pd.DataFrame:
    """For the smallest case of each kind of failure in a suite. `libraries` names what each launch folder loaded."""
    # A failure that has a time only missed a floor.
    failed = cases[cases["status"].isin(BROKEN) & (cases["injected"] == "") & cases["time_us"].isna()]
    failed = failed[~failed["cause"].isin(_NOT_ABOUT_DATA)]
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
