"""The rows of suites that run another tool's benchmark as their command."""

import json
from collections.abc import Iterator
from pathlib import Path

import pandas as pd

from rankproof.analysis import tables
from rankproof.analysis.importing import command_results, merge_repeats
from rankproof.analysis.results import LaunchNote
from rankproof.analysis.rows import Row, records
from rankproof.evidence.breakdowns import describe_exit
from rankproof.evidence.journal import read_end
from rankproof.evidence.last_words import last_words
from rankproof.model.hashing import hash_value
from rankproof.model.launch import Launch
from rankproof.model.plan import RUNS
from rankproof.model.records import BEGIN_FILE, LAUNCHER_LOG, MAX_LOG_BYTES, Ending, attempt_folders
from rankproof.model.status import Status
from rankproof.model.units import format_size


def command_tables(launches: list[Launch], results: Path) -> tuple[pd.DataFrame, pd.DataFrame, list[LaunchNote]]:
    """CASES and SAMPLES, and the manifest's notes."""
    attempts = [(launch, attempt_folders(results / RUNS / launch.folder)) for launch in launches]
    cases, samples = merge_repeats(_launch_tables(launch, folders, results) for launch, folders in attempts)
    return cases, samples, [_note(launch, folders[-1]) for launch, folders in attempts if folders]


def _launch_tables(launch: Launch, attempts: list[Path], results: Path) -> tuple[pd.DataFrame, pd.DataFrame]:
    if not attempts:
        row = _row(launch, Status.NOT_RUN, "never reached", "its launch never started")
        return tables.make_table(tables.CASES, [row]), tables.make_table(tables.SAMPLES)
    log = attempts[-1] / LAUNCHER_LOG
    cases, samples = command_results(launch, log)
    # nccl-tests exits with an error after wrong counts, and its rows say that better.
    explained = cases["cause"].isin(["wrong data", "failed by its tool"]).any()
    stops = _stops(launch, attempts[-1], cases)
    if told := [row for row in stops if not (explained and row["status"] == Status.CRASH)]:
        printed = cases[~cases["cause"].isin(["unreadable output", "cut short"])]  # the stop says why
        cases = pd.concat([printed, tables.make_table(tables.CASES, told)], ignore_index=True)
    oversubscribed = json.loads((attempts[-1] / BEGIN_FILE).read_bytes())["oversubscribed"]
    return cases.assign(log=log.relative_to(results).as_posix(), oversubscribed=oversubscribed), samples


def _stops(launch: Launch, attempt: Path, printed: pd.DataFrame) -> Iterator[Row]:
    end, words = read_end(attempt), last_words(attempt / LAUNCHER_LOG)
    match end["ending"]:
        case Ending.INTERRUPTED:
            yield _row(launch, Status.NOT_RUN, "interrupted", "the run was interrupted; the same command carries on")
        case Ending.KILLED:
            yield _row(launch, Status.CRASH, "job killed", "the launch was killed, by the scheduler or a signal")
        case Ending.STALLED:
            # The log ends with the launcher's words on being stopped by us, so say how far the command got.
            last = records(printed[printed["time_us"].notna()].tail(1))
            place = "".join(f", after {row['collective']} {format_size(row['bytes'])}" for row in last)
            yield _row(launch, Status.HANG, "no output", f"no output for {launch.effort.timeout_s:g} s{place}")
        case Ending.FLOODED:
            yield _row(launch, Status.CRASH, "too much output", f"stopped at {format_size(MAX_LOG_BYTES)} of output")
        case Ending.EXITED if end["code"]:
            cause = describe_exit(end["code"])
            yield _row(launch, Status.CRASH, cause, f"the command {cause}{words}")


def _row(launch: Launch, status: Status, cause: str, reason: str) -> Row:
    row = {name: getattr(launch, name) for name in ("suite", "backend", "ranks", "soc", "mpi", "environment")}
    row["nodes"] = launch.placement.nodes
    return row | {"case_id": hash_value(row), "status": status, "cause": cause, "reason": reason}


def _note(launch: Launch, attempt: Path) -> LaunchNote:
    return LaunchNote(
        folder=f"{RUNS}/{launch.folder}",
        suite=launch.suite,
        backend=launch.backend,
        ranks=launch.ranks,
        hosts=[],
        binding=[],
        finished=read_end(attempt).get("at", ""),
    )
