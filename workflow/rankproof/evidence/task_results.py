"""All that a launch's folder says: an outcome for each of its tasks, whether or not any rank spoke of it."""

import json
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from rankproof.evidence.breakdowns import Breakdown
from rankproof.evidence.journal import Attempt, Reader, read_end, read_journal
from rankproof.evidence.rank_history import RankHistory
from rankproof.model.launch import Launch
from rankproof.model.plan import RUNS
from rankproof.model.status import Status, worst
from rankproof.model.stored.records import LAUNCHER_LOG, Record, host_file


@dataclass
class TaskResult:
    status: Status  # the worst that a rank gave, unless the ranks were stopped
    reason: str = ""
    attempt: Attempt | None = None  # the last to try the task
    breakdown: Breakdown | None = None  # None if every rank left the task
    ranks: dict[int, Record] = field(default_factory=dict)  # `leave` records, except those of plain cases


@dataclass
class Evidence:
    launch: Launch
    results: Path
    attempts: list[Attempt]
    tasks: dict[str, TaskResult]  # by task

    @property
    def histories(self) -> list[RankHistory]:
        """Of the last attempt whose ranks got ready, or else the last."""
        ready = [attempt for attempt in self.attempts if all("ready" in history.last for history in attempt.histories)]
        return (ready or self.attempts)[-1].histories if self.attempts else []

    @property
    def oversubscribed(self) -> bool:
        histories = (history for attempt in self.attempts for history in attempt.histories)
        return any(history.last.get("ready", {}).get("oversubscribed") for history in histories)

    @property
    def log(self) -> str:
        """The log to read first, relative to the results folder."""
        if not self.attempts:
            return ""
        last = self.attempts[-1]
        return self.relative((last.breakdown and last.breakdown.log) or last.folder / LAUNCHER_LOG)

    @property
    def finished_at(self) -> str:
        return str(read_end(self.attempts[-1].folder).get("at", "")) if self.attempts else ""

    def relative(self, path: Path) -> str:
        return path.relative_to(self.results).as_posix()

    def hosts(self) -> dict[str, Any]:
        folder = self.results / RUNS / self.launch.folder
        files = {host: host_file(folder, host) for host in dict.fromkeys(history.host for history in self.histories)}
        return {host: json.loads(file.read_bytes()) for host, file in files.items() if file.exists()}


def read_evidence(launch: Launch, results: Path, reader: Reader | None = None) -> Evidence:
    """A plain case that every rank left is UNCHECKED: the caller judges it, from the records that `reader` keeps."""
    if reason := launch.why_skipped:
        return Evidence(launch, results, [], {task: TaskResult(Status.SKIP, reason) for task in launch.task_ids})
    return evidence_of(launch, results, read_journal(results / RUNS / launch.folder, launch, reader=reader))


def evidence_of(launch: Launch, results: Path, attempts: list[Attempt]) -> Evidence:
    unreached = _why_unreached(attempts)
    tasks = {task: TaskResult(Status.NOT_RUN, unreached) for task in launch.task_ids}
    for attempt in attempts:
        for task in attempt.finished:
            leaves = attempt.leaves.get(task, {})
            status = worst([leave["status"] for leave in leaves.values() if "status" in leave] or [Status.UNCHECKED])
            reason = next((leave.get("reason", "") for leave in leaves.values() if leave.get("status") == status), "")
            tasks[task] = TaskResult(status, reason, attempt, ranks=leaves)
        if breakdown := attempt.breakdown:
            for task in attempt.affected:
                tasks[task] = TaskResult(
                    breakdown.status, breakdown.reason, attempt, breakdown, attempt.leaves.get(task, {})
                )
    return Evidence(launch, results, attempts, tasks)


def _why_unreached(attempts: list[Attempt]) -> str:
    if not attempts:
        return "its launch never started"
    if attempts[-1].was_cut_off:
        return "its launch was cut off first; the same command carries on"
    if not attempts[-1].got_going:
        return "its ranks did not get through start-up"
    return "its launch ran out of restarts first"
