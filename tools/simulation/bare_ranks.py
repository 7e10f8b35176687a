"""Running a launch's ranks on one machine with no launcher, and judging it from their records."""

import json
import multiprocessing
import os
import shutil
import threading
from collections.abc import Callable, Sequence
from multiprocessing.connection import wait
from pathlib import Path
from typing import Any, NamedTuple

from rankproof.backends.base import World
from rankproof.backends.threads import ThreadWorld
from rankproof.model.backends import BACKENDS
from rankproof.model.case import Case
from rankproof.model.launch import Launch
from rankproof.model.status import Status
from rankproof.model.stored.records import Record, attempt_folder, records_file
from rankproof.worker.progress import Progress
from rankproof.worker.rank import Rank, run_ranks

# A forked child cannot use CUDA if its parent has.
_PROCESSES = multiprocessing.get_context("spawn")


class Outcome(NamedTuple):
    case: Case
    status: Status
    reason: str
    records: list[Record]  # each rank's, on leaving the case


class QueueWorld(World):
    """Ranks that are processes. `queues[a][b]` carries what a tells b."""

    def __init__(self, rank: int, queues: Sequence[Sequence[Any]]) -> None:
        self.rank, self.size, self._queues = rank, len(queues), queues

    def exchange(self, value: Any) -> list[Any]:
        for queue in self._queues[self.rank]:
            queue.put(value)
        return [row[self.rank].get() for row in self._queues]

    def subgroup(self, members: Sequence[int]) -> World | None:
        queues = [[self._queues[sender][receiver] for receiver in members] for sender in members]
        return QueueWorld(members.index(self.rank), queues) if self.rank in members else None


def _play(launch: Launch, attempt: Path, world: World) -> None:
    Rank(launch, attempt, world.rank, Progress()).run(lambda: world)


def _play_as_threads(launch: Launch, attempt: Path) -> None:
    threads = [
        threading.Thread(target=_play, args=(launch, attempt, world)) for world in ThreadWorld.create(launch.ranks)
    ]
    for thread in threads:
        thread.start()
    for thread in threads:
        thread.join()


def _play_one_torch_rank(launch: Launch, attempt: Path) -> None:
    os.environ.update(RANK="0", WORLD_SIZE="1", MASTER_ADDR="127.0.0.1", MASTER_PORT="0")
    run_ranks(launch, attempt, {0: Progress()})


def run_launch(launch: Launch, folder: Path, *, as_processes: bool = False) -> list[Outcome]:
    """Ranks are threads of one process unless `as_processes`. The folder is replaced by their records."""
    shutil.rmtree(folder, ignore_errors=True)
    attempt = attempt_folder(folder, 1)
    attempt.mkdir(parents=True)
    files = [records_file(attempt, rank) for rank in range(launch.ranks)]
    for file in files:
        file.touch()
    jobs: list[tuple[Callable[..., None], tuple[World, ...]]]
    if as_processes:
        queues = [[_PROCESSES.Queue() for _ in files] for _ in files]
        jobs = [(_play, (QueueWorld(rank, queues),)) for rank in range(launch.ranks)]
    else:
        jobs = [(_play_one_torch_rank if BACKENDS[launch.backend].world == "torch" else _play_as_threads, ())]
    processes = [_PROCESSES.Process(target=play, args=(launch, attempt, *rest)) for play, rest in jobs]
    # Longer than the library's own timeout, which says more.
    trouble = _supervise(processes, files, patience_s=launch.effort.timeout_s + 60)

    events = [json.loads(line) for file in files for line in file.read_text().splitlines()]
    errors = sorted((event["at"], event["message"]) for event in events if event["event"] == "error")
    trouble = errors[0][1] if errors else trouble
    left = [event for event in events if event["event"] == "leave"]
    outcomes = [
        _judge(case, [event for event in left if event["task"] == case.case_id], trouble) for case in launch.cases
    ]
    if trouble and outcomes[-1].status != Status.NOT_RUN:
        outcomes[-1] = outcomes[-1]._replace(status=Status.CRASH, reason=f"while shutting down: {trouble}")
    return outcomes


def _supervise(processes: Sequence[Any], files: list[Path], patience_s: float) -> str:
    """Run the processes to their end. If one fails, or the files stop growing, stop them all and say why."""
    for process in processes:
        process.start()
    try:
        sizes = None
        while True:
            codes = [process.exitcode for process in processes]
            if any(codes):
                return f"a rank ended with exit status {next(filter(None, codes))}"
            running = [process.sentinel for process, code in zip(processes, codes, strict=True) if code is None]
            if not running:
                return ""
            if not wait(running, patience_s):
                earlier_sizes, sizes = sizes, [file.stat().st_size for file in files]
                if sizes == earlier_sizes:
                    return f"no progress in {patience_s:g} s"
    finally:
        for process in processes:
            process.kill()
            process.join()


def _judge(case: Case, left: list[Record], trouble: str) -> Outcome:
    records = [record for record in left if not record.get("outside")]
    if len(records) < case.group_size:
        return Outcome(case, Status.NOT_RUN, trouble or "a rank left no record", records)
    for status in (Status.FAIL, Status.SKIP):
        for rank, record in zip(case.members, records, strict=True):
            if record["status"] == status:
                return Outcome(case, status, f"rank {rank}: {record['reason']}", records)
    digests = {(record.get("digest"), record.get("inexact_digest")) for record in records}
    if case.collective == "all_reduce" and len(digests) > 1:
        return Outcome(case, Status.FAIL, "the ranks' results differ", records)
    return Outcome(case, Status.PASS, "", records)
