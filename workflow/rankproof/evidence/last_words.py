"""The line of a log that says best why a process ended."""

import re
from pathlib import Path

from rankproof.model.stored.records import log_tail

_LONGEST = 300
_READ_BYTES = 64 * 1024  # a backtrace can stand between the cause and the end of the log
# Python's own account of a signal, which says where our worker was and not what the library found.
_PYTHON_DUMP = re.compile(r'Fatal Python error|Extension modules:|(Current t|T)hread 0x|Stack \(most|File "|<no Python')
# The most telling kind first. Within a kind, the first line is the cause of the rest.
_COMPLAINTS = [
    re.compile(pattern, re.IGNORECASE)
    for pattern in (
        r"assert|MPI_ERR_\w+|what\(\):|undefined symbol|corrupt|double free|invalid (pointer|size)|stack smashing",
        r"\berror\b|fatal|abort|\bfail|cannot|invalid",
    )
]


def last_words(log: Path) -> str:
    """The end of a sentence about a launcher."""
    lines = _lines(log)
    return f"; the launcher's log ends: {lines[-1][:_LONGEST]}" if lines else ""


def complaint(log: Path) -> str:
    """The end of a sentence about a rank that died."""
    lines = [line for line in _lines(log) if not _PYTHON_DUMP.match(line)]
    telling = [line for pattern in _COMPLAINTS for line in lines if pattern.search(line)] or lines[-1:]
    return f"; it printed: {telling[0][:_LONGEST]}" if telling else ""


def one_line(message: str) -> str:
    """An error's first line and its last: MPICH names the class first, and the cause at the end of a stack."""
    lines = [" ".join(line.split()) for line in message.splitlines() if line.strip()]
    return " ... ".join(dict.fromkeys(line[:_LONGEST] for line in (lines[0], lines[-1])))


def _lines(log: Path) -> list[str]:
    return [" ".join(line.split()) for line in log_tail(log, _READ_BYTES).splitlines() if re.search(r"\w", line)]
