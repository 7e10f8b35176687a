"""The results of a suite that runs another tool as its command."""

from pathlib import Path

import pandas as pd

from rankproof.analysis import tables
from rankproof.analysis.importing.cases import Cells, case_rows, sample_rows, supply
from rankproof.analysis.importing.printed import Cause, program_collective, quote
from rankproof.analysis.importing.reader import UnknownLogError, read_log
from rankproof.model.calls.collectives import COLLECTIVES
from rankproof.model.common.errors import UsageError
from rankproof.model.common.hashing import hash_value
from rankproof.model.launch import Launch
from rankproof.model.status import Status
from rankproof.model.stored.records import log_tail
from rankproof.model.work import Command

_UNKNOWN = "the output is of no benchmark that rankproof reads; for your own test, set `judge_by: exit_status`"


def command_results(launch: Launch, log: Path) -> tuple[pd.DataFrame, pd.DataFrame]:
    """The cases and samples of one launch. Output that cannot be read is a failing row."""
    fixed = {name: getattr(launch, name) for name in ("suite", "backend", "soc", "mpi", "environment")}
    fixed["nodes"] = launch.placement.nodes
    try:
        rows = _rows(launch, log, fixed)
    except (UsageError, OSError) as error:
        reason = (
            _UNKNOWN if isinstance(error, UnknownLogError) else str(error).replace(str(log), "the command's output")
        )
        if log.is_file() and (tail := log_tail(log, 300)):
            reason += f". It ends: {quote(tail)}"
        rows = [_failure(launch, fixed, Cause.UNREADABLE, reason)]
    return tables.make_table(tables.CASES, rows), tables.make_table(tables.SAMPLES, sample_rows(rows, launch.repeat))


def _rows(launch: Launch, log: Path, fixed: Cells) -> list[Cells]:
    runs = read_log(log)
    # Under another MPI's launcher, each process runs alone and reports a fine time.
    if worlds := [run.world for run in runs if run.world and run.world < launch.ranks]:
        reason = f"{launch.ranks} ranks were started, and the command saw {worlds[0]}; is it built for this MPI?"
        return [_failure(launch, fixed, Cause.WRONG_WORLD, reason)]
    assert isinstance(launch.work, Command)
    collective = _named_collective(launch.work.words)
    return case_rows([supply(run, collective, launch.ranks) for run in runs], fixed)


def _named_collective(command: tuple[str, ...]) -> str:
    return next((name for name in map(program_collective, command) if name in COLLECTIVES), "")


def _failure(launch: Launch, fixed: Cells, cause: Cause, reason: str) -> Cells:
    row = fixed | {"ranks": launch.ranks, "cause": str(cause)}
    return row | {"case_id": hash_value(row), "status": str(Status.FAIL), "reason": reason}
