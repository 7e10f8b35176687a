"""One rank's record file, read back."""

from dataclasses import dataclass, field
from pathlib import Path

import orjson

from rankproof.model.records import Record, records_file
from rankproof.model.status import SEVERITY

DAMAGE = (ValueError, LookupError, TypeError)  # what reading a broken record raises
_KEPT = ("loadout", "refused", "gpu", "ready", "met", "wrong", "error", "halt", "stopped", "exit", "finish")


@dataclass
class RankHistory:
    """How far a rank got, and how it ended."""

    rank: int
    host: str = ""
    starts: int = 0  # more than one if a launcher gave several processes the same rank
    worlds: list[tuple[int, int]] = field(default_factory=list)  # each (rank, size) that the library told it
    entered: int = 0  # tasks
    left: int = 0
    damaged: bool = False
    last: dict[str, Record] = field(default_factory=dict)  # by event

    @property
    def has_ended(self) -> bool:
        return not self.last.keys().isdisjoint(("halt", "stopped", "exit"))

    def note(self, record: Record) -> None:
        """Any record but a `leave`."""
        event = record["event"]
        if event == "enter":
            self.entered += 1
        elif event == "start":
            self.host, self.starts = str(record["host"]), self.starts + 1
        elif event == "world":
            self.worlds.append((record["rank"], record["size"]))
        elif event in _KEPT:
            self.last[event] = record


def read_records(attempt: Path, rank: int) -> bytes:
    try:
        return records_file(attempt, rank).read_bytes()
    except FileNotFoundError:  # the rank never started
        return b""


def read_history(attempt: Path, rank: int, tasks: tuple[str, ...]) -> tuple[RankHistory, list[Record]]:
    """The history, and its `leave` records. Nothing is believed after a line that is broken or out of turn."""
    history, leaves = RankHistory(rank), list[Record]()
    try:
        for line in read_records(attempt, rank).splitlines():
            record = orjson.loads(line)
            if record["event"] != "leave":
                history.note(record)
            elif record["task"] == tasks[len(leaves)] and (record.get("outside") or record["status"] in SEVERITY):
                leaves.append(record)
            else:
                raise ValueError(line)
    except DAMAGE:
        history.damaged = True
    history.left = len(leaves)
    return history, leaves
