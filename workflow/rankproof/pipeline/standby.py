"""Snakemake, ready before it is needed: it imports itself while the run is planned, then reads its orders."""

import json
import os
import sys

from snakemake import cli


def main() -> None:
    if not (orders := sys.stdin.read()):
        return
    sys.argv[1:], log = json.loads(orders)
    if log:
        output = os.open(log, os.O_WRONLY | os.O_APPEND)
        for stream in (sys.stdout, sys.stderr):
            os.dup2(output, stream.fileno())
    cli.main()


if __name__ == "__main__":
    main()
