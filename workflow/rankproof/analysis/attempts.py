"""One start of a launch's ranks: what it finished, and what stopped it."""

import json
from collections.abc import Callable
from dataclasses import dataclass, replace
from pathlib import Path

from rankproof.analysis.stops import Stop, after_wrong_data, explain_stop, wrong_world
from rankproof.analysis.stories import Story, read_story
from rankproof.model.launch import Launch
from rankproof.model.records import BEGIN_FILE, END_FILE, Ending, Record
from rankproof.model.status import Status

Sink = Callable[[Story, list[Record]], None]


@dataclass(frozen=True)
class Attempt:
    """Tasks are counted from the launch's first."""

    folder: Path
    ending: Ending
    stories: list[Story]
    finished: range  # the tasks that every rank left
    stop: Stop | None
    struck: range  # the tasks that the stop is the outcome of

    @property
    def was_cut_off(self) -> bool:
        """From outside, so that what it was doing is tried again."""
        return self.ending in (Ending.INTERRUPTED, Ending.KILLED)

    @property
    def got_going(self) -> bool:
        return any(story.entered for story in self.stories)

    @property
    def next_task(self) -> int:
        has_failed = self.stop and self.stop.status == Status.FAIL  # trying again must not wash that out
        return self.struck.start if self.was_cut_off and not has_failed else self.struck.stop


def read_end(folder: Path) -> Record:
    """An attempt with no end was killed together with its supervisor."""
    try:
        end: Record = json.loads((folder / END_FILE).read_bytes())
        return end | {"ending": Ending(end["ending"])}
    except (OSError, ValueError):
        return {"ending": Ending.KILLED}


def read_attempt(launch: Launch, folder: Path, sink: Sink | None = None) -> Attempt:
    """`sink` is handed each rank's `leave` records, which are too many to keep."""
    first, count = json.loads((folder / BEGIN_FILE).read_bytes())["first_task"], len(launch.task_ids)
    ending = read_end(folder)["ending"]
    stories = []
    for rank in range(launch.ranks):
        story, leaves = read_story(folder, rank, launch.task_ids[first:])
        stories.append(story)
        if sink:
            sink(story, leaves)
    if stop := wrong_world(launch, folder, stories):
        return Attempt(folder, ending, stories, range(first, first), stop, range(first, count))
    reached = first + min(story.left for story in stories)
    if reached == count and all(map(_ended_well, stories)):
        return Attempt(folder, ending, stories, range(first, count), None, range(count, count))
    stop = explain_stop(launch, folder, ending, stories)
    if reached == count:
        reached -= 1
        stop = replace(stop, reason=f"after the last case, {stop.reason}")
    else:
        stop = after_wrong_data(stop, launch.task_ids[reached], folder, stories)
    if not any(story.worlds for story in stories) and (clash := launch.stack.clash):
        stop = replace(stop, reason=f"{stop.reason}; {clash}")
    return Attempt(folder, ending, stories, range(first, reached), stop, range(reached, reached + 1))


def _ended_well(story: Story) -> bool:
    return bool(story.worlds) and "finish" in story.last and not story.damaged
