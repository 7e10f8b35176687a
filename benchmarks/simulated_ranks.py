"""One process in the place of a launcher and all its ranks. It makes no call, and writes the records that they would.

In the first attempt one rank hangs in the second case, and the others wait for it until they are told to halt.
"""

import sys
import time
from pathlib import Path

from rankproof.model.launch import Launch
from rankproof.model.site.machine import raise_open_file_limit
from rankproof.model.stored.records import HALT_FILE, LAUNCH_FILE, Recorder, attempt_folder, log_file


def hung_rank(ranks: int) -> int:
    return ranks * 2 // 3


def play(attempt: Path) -> None:
    launch = Launch.read(attempt / LAUNCH_FILE)
    recorders = [Recorder(attempt, rank) for rank in range(launch.ranks)]

    def all_write(event: str, **fields: object) -> None:
        for recorder in recorders:
            recorder.write(event, **fields)

    for rank, recorder in enumerate(recorders):
        log_file(attempt, rank).touch()
        recorder.write("start", host=f"node{rank // launch.local_ranks:04}", pid=rank)
        recorder.write("world", rank=rank, size=launch.ranks)
    all_write("ready", cores=[0], oversubscribed=False, library="simulated", path="")
    for place, task in enumerate(launch.task_ids):
        all_write("enter", task=task)
        if place == 1 and attempt.name == attempt_folder(attempt.parent, 1).name:
            _hang(attempt, launch, recorders)
            return
        all_write("leave", task=task, status="PASS", wrong=0, iterations=20)
    all_write("finish")
    all_write("exit", code=0, beats=0, step=0, waiting=False, phase="shut-down")


def _hang(attempt: Path, launch: Launch, recorders: list[Recorder]) -> None:
    while not (attempt / HALT_FILE).read_bytes():
        time.sleep(launch.patience.beat_s)
    for rank, recorder in enumerate(recorders):
        waits = rank != hung_rank(launch.ranks)
        phase = "all_reduce" if waits else "checking"
        recorder.write("halt", beats=0, step=int(waits), waiting=waits, phase=phase, stack="")


if __name__ == "__main__":
    raise_open_file_limit()
    play(Path(sys.argv[-1]))  # the last word of a rank's command
