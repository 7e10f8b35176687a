"""Whether a case fits, decided before anything is allocated: an out-of-memory kill would explain nothing."""

import resource
from collections import Counter
from typing import NamedTuple

from rankproof.backends.base import Backend
from rankproof.model.machine import available_memory, kilobyte_fields
from rankproof.model.units import format_size
from rankproof.worker.bench import Bench


class _Free(NamedTuple):
    host: str
    memory: int  # of the node, or of the container
    addresses: int | None  # what `ulimit -v` leaves this rank
    device: int | None


def _free_addresses() -> int | None:
    limit = resource.getrlimit(resource.RLIMIT_AS)[0]
    return None if limit == resource.RLIM_INFINITY else limit - kilobyte_fields("/proc/self/status")["VmSize"]


def why_too_large(bench: Bench, slots: int, backend: Backend, host: str) -> str:
    """Every rank of the group calls this, and all get the same answer."""
    case, size_bytes, device = bench.case, bench.bytes_for(slots), backend.device_memory()
    ranks = bench.group.exchange(_Free(host, available_memory(), _free_addresses(), device[1] if device else None))
    neighbours = Counter(free.host for free in ranks)
    on_host = int(size_bytes * backend.host_copies(case) + bench.bytes_for(1) * backend.host_scratch(case))
    for free in ranks:
        for what, needed, available in (
            ("memory", on_host * neighbours[free.host], free.memory),
            ("address space (ulimit -v)", on_host, free.addresses),
            ("device memory", size_bytes, free.device),
        ):
            if available is not None and needed > available:
                return (
                    f"needs {format_size(needed)} ({needed} bytes) of {what} on {free.host}, "
                    f"and {format_size(available)} ({available} bytes) is available"
                )
    return ""
