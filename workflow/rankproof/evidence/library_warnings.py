"""The warnings that a library or its launcher printed in an attempt."""

import re
from collections.abc import Iterator
from pathlib import Path
from typing import NamedTuple

from rankproof.model.stored.records import LAUNCHER_LOG, log_tail

_READ_BYTES = 64 * 1024  # from each end of a log
_LONGEST = 400
_HELP_BLOCK = re.compile(r"^-{60,}\n(.*?)^-{60,}$", re.MULTILINE | re.DOTALL)  # how Open MPI sets off a message
_WARNING = re.compile(
    r"(?i:\bwarn(ing)?\b)|\[W\d* |User set collective algorithm is not usable"
    r"|MPI startup\(\):.*(?i:not supported|ignored|incorrect|invalid|unknown|unable|deprecated)"
)
# Each match of those two holds one of these, which are far quicker to look for in thousands of logs.
_HINTS = ("-" * 60, "warn", "[w", "user set collective", "mpi startup()")
# A launcher's account of a rank's death is the failure over again, and Python's tracebacks quote our own code.
_NOT_THE_LIBRARYS = re.compile(
    r"noticed that|detected that one or more|has exited due to|non-zero exit|job to be terminated|MPI_ABORT was invoked"
    r"|torch/distributed/elastic|elastic/errors\.html|^Failures: |warnings\.warn"
)
_VARYING = re.compile(r"^(\[[^]]*\]:?\s*)+|^\S+:\d+:\d+|0x[\da-f]+|\d+")  # hosts, ranks, process ids and times


class Printed(NamedTuple):
    text: str
    log: Path

    @property
    def gist(self) -> str:
        """The same for every rank that printed it."""
        return _VARYING.sub("", self.text)


def printed_warnings(attempt: Path) -> list[Printed]:
    logs = [attempt / LAUNCHER_LOG, *sorted(attempt.glob("rank-*.log"))]
    found: dict[str, Printed] = {}
    for log in (log for log in logs if log.exists() and log.stat().st_size):
        for message in _messages(_both_ends(log)):
            printed = Printed(" ".join(message.split())[:_LONGEST], log)
            if printed.text and not _NOT_THE_LIBRARYS.search(" ".join(message.split())):
                found.setdefault(printed.gist, printed)
    return list(found.values())


def _both_ends(log: Path) -> str:
    with log.open("rb") as file:
        text = file.read(_READ_BYTES).decode(errors="replace")
    if log.stat().st_size > _READ_BYTES:  # without the two lines that were cut
        text = "\n".join([*text.splitlines()[:-1], *log_tail(log, _READ_BYTES).splitlines()[1:]])
    return text.replace("\0", "")  # Open MPI ends its messages with one


def _messages(text: str) -> Iterator[str]:
    lowered = text.lower()
    if not any(hint in lowered for hint in _HINTS):
        return
    yield from _HELP_BLOCK.findall(text)
    yield from filter(_WARNING.search, _HELP_BLOCK.sub("", text).splitlines())
