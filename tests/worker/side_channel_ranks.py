"""A rank that uses torch's side channel, and writes what it saw into a folder."""

import json
import sys
from pathlib import Path

import psutil

from rankproof.backends.torch_world import TorchWorld


def connections():
    return sum(each.status == psutil.CONN_ESTABLISHED for each in psutil.Process().net_connections())


def main(folder):
    world = TorchWorld("gloo", 0, 60)
    before = connections()
    lengths = (0, *range(990, 1030), 300_000)  # on both sides of what a message's first part holds
    intact = all(world.merge(bytes([world.rank]) * length, max) == b"\3" * length for length in lengths)
    (folder / str(world.rank)).write_text(json.dumps({"intact": intact, "new_connections": connections() - before}))
    world.meet()
    world.close()


if __name__ == "__main__":
    main(Path(sys.argv[1]))
