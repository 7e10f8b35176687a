"""Whether a command's rank died of a signal. A launcher turns that into an exit status, each in its own way."""

import re
import signal
from pathlib import Path

from rankproof.model.stored.records import log_tail

# As MPICH, Intel MPI, Open MPI and torchrun report it. Shells and srun add 128 to the signal's number.
_REPORT = re.compile(
    r"(?:EXIT STRING: .*\(signal|KILLED BY SIGNAL:|exited\s+on\s+signal|traceback : Signal)\s+(\d{1,2})\b"
)
_CLEAN_UP = (signal.SIGKILL, signal.SIGTERM)  # also how a launcher ends the others once one rank has failed


def fatal_signal(code: int, log: Path) -> int | None:
    if code < 0:
        return -code
    if 128 < code < 128 + signal.NSIG:
        return code - 128
    for number in map(int, _REPORT.findall(log_tail(log, 20_000))):
        # Old MPICHs report an exit status of 1 as SIGHUP.
        if number != signal.SIGHUP and (number not in _CLEAN_UP or number == code):
            return number
    return None
