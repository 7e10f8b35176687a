"""All that a launch's folder says: an outcome for each of its tasks, whether or not any rank spoke of it."""

import json
from collections.abc import Callable
from dataclasses import dataclass, field
from functools import partial
from pathlib import Path
from typing import Any

from rankproof.analysis.attempts import Attempt, read_attempt, read_end
from rankproof.analysis.stops import Stop
from rankproof.analysis.stories import Story
from rankproof.model.launch import Launch
from rankproof.model.plan import RUNS
from rankproof.model.records import LAUNCHER_LOG, Record, attempt_folders, host_file
from rankproof.model.status import Status, worst


@dataclass
class Outcome:
    status: Status  # the worst that a rank gave, unless the ranks were stopped
    reason: str = ""
    attempt: Attempt | None = None  # the last to try the task
    stop: Stop | None = None  # None if every rank left the task
    ranks: dict[int, Record] = field(default_factory=dict)  # `leave` records, unless a sink took them


@dataclass
class Evidence:
    launch: Launch
    results: Path
    attempts: list[Attempt]
    outcomes: dict[str, Outcome]  # by task

    @property
    def stories(self) -> list[Story]:
        """Of the last attempt whose ranks got ready, or else the last."""
        ready = [attempt for attempt in self.attempts if all("ready" in story.last for story in attempt.stories)]
        return (ready or self.attempts)[-1].stories if self.attempts else []

    @property
    def oversubscribed(self) -> bool:
        stories = (story for attempt in self.attempts for story in attempt.stories)
        return any(story.last.get("ready", {}).get("oversubscribed") for story in stories)

    @property
    def log(self) -> str:
        """The log to read first, relative to the results folder."""
        if not self.attempts:
            return ""
        last = self.attempts[-1]
        return self.relative((last.stop and last.stop.log) or last.folder / LAUNCHER_LOG)

    @property
    def finished_at(self) -> str:
        return str(read_end(self.attempts[-1].folder).get("at", "")) if self.attempts else ""

    def relative(self, path: Path) -> str:
        return path.relative_to(self.results).as_posix()

    def hosts(self) -> dict[str, Any]:
        folder = self.results / RUNS / self.launch.folder
        files = {story.host: host_file(folder, story.host) for story in self.stories}
        return {host: json.loads(file.read_bytes()) for host, file in files.items() if file.exists()}


def read_evidence(
    launch: Launch, results: Path, sink: Callable[[Path, Story, list[Record]], None] | None = None
) -> Evidence:
    """With a sink for the `leave` records, a task that every rank left is UNCHECKED: its verdict is the caller's."""
    if reason := launch.why_skipped:
        return Evidence(launch, results, [], {task: Outcome(Status.SKIP, reason) for task in launch.task_ids})
    kept: dict[tuple[Path, str], dict[int, Record]] = {}

    def keep(folder: Path, story: Story, leaves: list[Record]) -> None:
        for leave in leaves:
            kept.setdefault((folder, leave["task"]), {})[story.rank] = leave

    folders = attempt_folders(results / RUNS / launch.folder)
    attempts = [read_attempt(launch, folder, partial(sink or keep, folder)) for folder in folders]
    unreached = _why_unreached(attempts)
    outcomes = {task: Outcome(Status.NOT_RUN, unreached) for task in launch.task_ids}
    for attempt in attempts:
        for task in (launch.task_ids[index] for index in attempt.finished):
            leaves = kept.get((attempt.folder, task), {})
            status = worst([leave["status"] for leave in leaves.values() if "status" in leave] or [Status.UNCHECKED])
            reason = next((leave.get("reason", "") for leave in leaves.values() if leave.get("status") == status), "")
            outcomes[task] = Outcome(status, reason, attempt, ranks=leaves)
        if stop := attempt.stop:
            for task in (launch.task_ids[index] for index in attempt.struck):
                outcomes[task] = Outcome(stop.status, stop.reason, attempt, stop, kept.get((attempt.folder, task), {}))
    return Evidence(launch, results, attempts, outcomes)


def _why_unreached(attempts: list[Attempt]) -> str:
    if not attempts:
        return "its launch never started"
    if attempts[-1].was_cut_off:
        return "its launch was cut off first; the same command carries on"
    if not attempts[-1].got_going:
        return "its ranks did not get through start-up"
    return "its launch ran out of restarts first"
