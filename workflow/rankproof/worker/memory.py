"""Where a rank's memory goes, phase by phase."""

from itertools import pairwise

from rankproof.backends.base import Backend
from rankproof.model.machine import kilobyte_fields
from rankproof.model.units import format_size

Reading = dict[str, int]  # bytes in use, by "host" and "device"

_LEAK_BYTES = 256 * 1024


def read_memory(backend: Backend) -> Reading:
    """Pages that ranks share count in part for each, and mapped files, which can be dropped, not at all."""
    host = kilobyte_fields("/proc/self/smaps_rollup")
    device = backend.device_memory()
    return {"host": host["Pss"] - host.get("Pss_File", 0)} | ({"device": device[0]} if device else {})


def added(before: Reading, after: Reading) -> Reading:
    return {place: after[place] - before[place] for place in after}


def phase_columns(phases: dict[str, Reading]) -> dict[str, int]:
    return {f"{place}_{phase}_bytes": size for phase, reading in phases.items() for place, size in reading.items()}


def leak(readings: list[Reading]) -> str:
    """A cache fills once; a leak grows between every two readings."""
    for place in readings[0] if len(readings) > 3 else ():
        if all(after[place] - before[place] > _LEAK_BYTES for before, after in pairwise(readings)):
            return f"{place} memory leak: it grew steadily, by {format_size(readings[-1][place] - readings[0][place])}"
    return ""


def over_budget(reading: Reading, payload_bytes: int, budget: int | None) -> str:
    for place, used in reading.items():
        if budget is not None and used - payload_bytes > budget:
            overhead = format_size(used - payload_bytes)
            return f"{overhead} of {place} memory beyond the buffers, over the budget of {format_size(budget)}"
    return ""
