"""The results of a suite that runs another tool as its command."""

import re
from pathlib import Path

import pandas as pd

from rankproof.analysis import tables
from rankproof.analysis.importing.cases import Cells, case_rows, sample_rows, supply
from rankproof.analysis.importing.printed import collective_name, quote
from rankproof.analysis.importing.reader import read_log
from rankproof.model.collectives import COLLECTIVES
from rankproof.model.errors import UsageError
from rankproof.model.hashing import hash_value
from rankproof.model.launch import Launch
from rankproof.model.records import log_tail
from rankproof.model.status import Status
from rankproof.model.work import Command


def command_results(launch: Launch, log: Path) -> tuple[pd.DataFrame, pd.DataFrame]:
    """The cases and samples of one launch. Output that cannot be read is a failing row."""
    fixed = {name: getattr(launch, name) for name in ("suite", "backend", "soc", "mpi", "environment")}
    fixed["nodes"] = launch.placement.nodes
    try:
        rows = _rows(launch, log, fixed)
    except (UsageError, OSError) as error:
        reason = str(error).replace(str(log), "the command's output")
        if log.is_file() and (tail := log_tail(log, 300)):
            reason += f". It ends: {quote(tail)}"
        rows = [_failure(launch, fixed, "unreadable output", reason)]
    return tables.make_table(tables.CASES, rows), tables.make_table(tables.SAMPLES, sample_rows(rows, launch.repeat))


def _rows(launch: Launch, log: Path, fixed: Cells) -> list[Cells]:
    runs = read_log(log)
    # Under another MPI's launcher, each process runs alone and reports a fine time.
    if worlds := [run.world for run in runs if run.world and run.world < launch.ranks]:
        reason = f"{launch.ranks} ranks were started, and the command saw {worlds[0]}; is it built for this MPI?"
        return [_failure(launch, fixed, "wrong world", reason)]
    assert isinstance(launch.work, Command)
    collective = _named_collective(launch.work.words)
    return [row for run in runs for row in case_rows(supply(run, collective, launch.ranks), fixed)]


def _named_collective(command: tuple[str, ...]) -> str:
    """From the name of a program, such as all_reduce_perf or all_gather_test."""
    names = (collective_name(re.sub(r"_(perf|test)\w*$", "", word.rpartition("/")[2])) for word in command)
    return next((name for name in names if name in COLLECTIVES), "")


def _failure(launch: Launch, fixed: Cells, cause: str, reason: str) -> Cells:
    row = fixed | {"ranks": launch.ranks, "cause": cause}
    return row | {"case_id": hash_value(row), "status": str(Status.FAIL), "reason": reason}
