"""Seeing a launch to its end: one attempt after another, until no task is left or the restarts are spent."""

import json
import os
import shutil
import tempfile
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

from filelock import FileLock, Timeout

from rankproof.evidence.attempts import Attempt, read_attempt
from rankproof.launch.slurm import current_allocation
from rankproof.launch.starting import command_for, hosts_of
from rankproof.launch.watch import Cancellation, run_attempt
from rankproof.model.folder import write_text
from rankproof.model.hashing import hash_value
from rankproof.model.launch import Launch
from rankproof.model.records import DONE_FILE, LAUNCH_FILE, attempt_folder, attempt_folders

NEVER_STARTED = "never started\n"  # in the done file: the fault may be the site's, so the next run tries again


def supervise(launch: Launch, folder: Path) -> bool:
    """Carry on from where an earlier run was cut off. False if this one is cut off too."""
    cancellation, allocation = Cancellation(), current_allocation()
    with _machine(hosts_of(launch, allocation)[0], cancellation):
        if cancellation.ending:
            return False
        attempts = _earlier_attempts(launch, folder)
        folder.mkdir(parents=True, exist_ok=True)
        write_text(folder / LAUNCH_FILE, json.dumps(launch.to_json()))
        while not _is_over(launch, attempts):
            attempt = attempt_folder(folder, len(attempts) + 1)
            command = command_for(launch, attempt, allocation)
            run_attempt(launch, attempt, attempts[-1].next_task if attempts else 0, command, cancellation)
            if cancellation.ending:
                return False
            if not launch.keeps_records:
                break
            attempts.append(read_attempt(launch, attempt))
    started = not launch.keeps_records or any(attempt.got_going for attempt in attempts)
    write_text(folder / DONE_FILE, "" if started else NEVER_STARTED)
    return True


def _earlier_attempts(launch: Launch, folder: Path) -> list[Attempt]:
    attempts = (
        [] if not launch.keeps_records else [read_attempt(launch, attempt) for attempt in attempt_folders(folder)]
    )
    if attempts and (attempts[-1].was_cut_off or not _is_over(launch, attempts)):
        return attempts
    # There is nothing to carry on from: someone has asked for the launch to be run again.
    shutil.rmtree(folder, ignore_errors=True)
    return []


def _is_over(launch: Launch, attempts: list[Attempt]) -> bool:
    if not attempts:
        return False
    last, tries = attempts[-1], sum(not attempt.was_cut_off for attempt in attempts)
    if last.next_task >= len(launch.task_ids):
        return True
    return not last.was_cut_off and (not last.got_going or tries > launch.effort.restarts)


@contextmanager
def _machine(host: str, cancellation: Cancellation) -> Iterator[None]:
    """Launches of pipelines that run side by side take turns, or each would time the other."""
    lock = FileLock(Path(tempfile.gettempdir(), f"rankproof-{os.getuid()}-{hash_value(host)}.lock"))
    while not (lock.is_locked or cancellation.ending):
        with suppress(Timeout):
            lock.acquire(timeout=0.5)
    try:
        yield
    finally:
        lock.release()
