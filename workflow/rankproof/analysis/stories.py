"""One rank's record file, read back."""

from dataclasses import dataclass, field
from pathlib import Path

import orjson

from rankproof.model.records import Record, records_file
from rankproof.model.status import SEVERITY

_KEPT = ("ready", "wrong", "error", "halt", "stopped", "exit", "finish")


@dataclass
class Story:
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


def read_story(attempt: Path, rank: int, tasks: tuple[str, ...]) -> tuple[Story, list[Record]]:
    """The story, and its `leave` records. Nothing is believed after a line that is broken or out of turn."""
    story, leaves = Story(rank), list[Record]()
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
                story.entered += 1
            elif event == "start":
                story.host, story.starts = str(record["host"]), story.starts + 1
            elif event == "world":
                story.worlds.append((record["rank"], record["size"]))
            elif event in _KEPT:
                story.last[event] = record
    except (ValueError, LookupError, TypeError):
        story.damaged = True
    story.left = len(leaves)
    return story, leaves
