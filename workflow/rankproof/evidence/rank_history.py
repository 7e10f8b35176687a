"""One rank's record file, read back."""

from dataclasses import dataclass, field
from pathlib import Path

import orjson

from rankproof.model.records import Record, records_file
from rankproof.model.status import SEVERITY

_KEPT = ("gpu", "ready", "met", "wrong", "error", "halt", "stopped", "exit", "finish")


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


def read_history(attempt: Path, rank: int, tasks: tuple[str, ...]) -> tuple[RankHistory, list[Record]]:
    """The history, and its `leave` records. Nothing is believed after a line that is broken or out of turn."""
    history, leaves = RankHistory(rank), list[Record]()
    path = records_file(attempt, rank)
    try:
        for line in path.read_bytes().splitlines() if path.exists() else ():
            record = orjson.loads(line)
            event = record["event"]
            if event == "leave":
                if record["task"] != tasks[len(leaves)] or not (record.get("outside") or record["status"] in SEVERITY):
                    raise ValueError(line)
                leaves.append(record)
            elif event == "enter":
                history.entered += 1
            elif event == "start":
                history.host, history.starts = str(record["host"]), history.starts + 1
            elif event == "world":
                history.worlds.append((record["rank"], record["size"]))
            elif event in _KEPT:
                history.last[event] = record
    except (ValueError, LookupError, TypeError):
        history.damaged = True
    history.left = len(leaves)
    return history, leaves
