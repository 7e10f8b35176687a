"""Studies of runs that go on side by side take turns on a machine, or each would time the other."""

import errno
import os
import socket

from rankproof.model.common.hashing import hash_value


def try_lock(host: str) -> socket.socket | None:
    """The lock, until it is closed or its process dies; None if another study has it.

    It is an abstract socket and no file, because Slurm sites give each job its own TMPDIR, and often its own /tmp.
    """
    name = hash_value([os.getuid(), host, os.environ.get("RANKPROOF_TURNS", "")])
    lock = socket.socket(socket.AF_UNIX)
    try:
        lock.bind(f"\0rankproof-{name}")
    except OSError as error:
        lock.close()
        if error.errno != errno.EADDRINUSE:
            raise
        return None
    return lock
