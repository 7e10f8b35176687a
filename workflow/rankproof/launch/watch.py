"""Running one attempt: start the launcher, watch for progress, and leave no process behind."""

import json
import os
import signal
import subprocess
import time
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from datetime import UTC, datetime
from functools import partial
from pathlib import Path

import psutil

from rankproof.evidence.rank_history import read_history
from rankproof.launch.starting import Invocation
from rankproof.model.folder import write_text
from rankproof.model.launch import Launch
from rankproof.model.machine import adopt_orphans, signal_when_orphaned
from rankproof.model.records import (
    BEGIN_FILE,
    END_FILE,
    HALT_FILE,
    LAUNCHER_LOG,
    MAX_LOG_BYTES,
    Ending,
    records_file,
    request_halt,
)

START_UP_S = 120.0  # the least that ranks get to start, since a short timeout is meant for the cases
_POLL_S = 0.25
_ANSWER_S = 4.0  # for ranks to say where they are stuck
_TERMINATE_S = 2.0  # for a launcher to take its ranks on other nodes with it


class Cancellation:
    """Set when someone outside wants this process to end: by a signal, or by the death of its parent."""

    def __init__(self) -> None:
        self._parent = os.getppid()
        self._ending: Ending | None = None
        for number, ending in ((signal.SIGINT, Ending.INTERRUPTED), (signal.SIGTERM, Ending.KILLED)):
            signal.signal(number, partial(self._note, ending))

    def _note(self, ending: Ending, *_: object) -> None:
        self._ending = self._ending or ending

    @property
    def ending(self) -> Ending | None:
        return self._ending or (Ending.INTERRUPTED if os.getppid() != self._parent else None)


def run_attempt(
    launch: Launch, attempt: Path, first_task: int, command: Invocation, cancellation: Cancellation
) -> None:
    attempt.mkdir(exist_ok=True)
    # A network file system remembers for a while that a file was missing, so those that are polled exist at once.
    watched = [attempt / LAUNCHER_LOG]
    if launch.keeps_records:
        watched = [records_file(attempt, rank) for rank in range(launch.ranks)]
    for path in (attempt / HALT_FILE, *watched):
        path.write_bytes(b"")
    begin = {"first_task": first_task, "processes": command.processes, "oversubscribed": command.oversubscribed}
    write_text(attempt / BEGIN_FILE, json.dumps(begin | {"command": command.words, "at": _now()}))
    with _process_tree(command, attempt) as launcher:
        ending = _watch(launch, attempt, first_task, launcher, watched, cancellation)
    write_text(attempt / END_FILE, json.dumps({"ending": ending, "code": launcher.returncode, "at": _now()}))


def _now() -> str:
    return datetime.now(UTC).isoformat(timespec="seconds")


@contextmanager
def _process_tree(command: Invocation, attempt: Path) -> Iterator[subprocess.Popen]:
    adopt_orphans()
    with (attempt / LAUNCHER_LOG).open("wb") as log:
        launcher = subprocess.Popen(
            ["env", *command.words],  # so that a missing program is a line in the log, like any other failure
            env=command.environment,
            cwd=attempt,
            stdin=subprocess.DEVNULL,
            stdout=log,
            stderr=log,
            start_new_session=True,
            preexec_fn=partial(signal_when_orphaned, signal.SIGTERM),
        )
    try:
        yield launcher
    finally:
        launcher.terminate()
        with suppress(subprocess.TimeoutExpired):
            launcher.wait(_TERMINATE_S)
        launcher.kill()
        launcher.wait()
        left = psutil.Process().children(recursive=True)
        for process in left:
            with suppress(psutil.Error):
                process.kill()
        psutil.wait_procs(left, _TERMINATE_S)


def _watch(
    launch: Launch,
    attempt: Path,
    first_task: int,
    launcher: subprocess.Popen,
    watched: list[Path],
    cancellation: Cancellation,
) -> Ending:
    tasks = launch.task_ids[first_task:]
    written, progressed, starting = 0, time.monotonic(), True
    while not cancellation.ending:
        with suppress(subprocess.TimeoutExpired):
            launcher.wait(_POLL_S)
            return cancellation.ending or Ending.EXITED
        if written != (written := sum(map(_size, watched))):
            progressed = time.monotonic()
            starting = starting and not (not launch.keeps_records or read_history(attempt, 0, tasks)[0].entered)
        if not launch.keeps_records and written > MAX_LOG_BYTES:
            return Ending.FLOODED
        allowance_s = START_UP_S if starting and launch.keeps_records else 0
        if time.monotonic() - progressed > max(launch.effort.timeout_s, allowance_s):
            if launch.keeps_records:
                _halt(launch, attempt, tasks)
            return Ending.STALLED
    return cancellation.ending


def _size(path: Path) -> int:
    """Opening a file makes a network file system look again; a stat may answer from its cache for a minute."""
    with path.open("rb") as file:
        return file.seek(0, os.SEEK_END)


def _halt(launch: Launch, attempt: Path, tasks: tuple[str, ...]) -> None:
    request_halt(attempt)
    deadline, silent = time.monotonic() + _ANSWER_S, list(range(launch.ranks))
    while silent and time.monotonic() < deadline:
        time.sleep(_POLL_S)
        silent = [rank for rank in silent if not read_history(attempt, rank, tasks)[0].has_ended]
