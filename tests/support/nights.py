"""Generated results folders, night after night."""

from datetime import UTC, datetime, timedelta

from rankproof.analysis.results import write_results
from tests.support.reports import results_of, sweep

ROWS = sweep(["mpi"], ["all_gather", "all_reduce"], [2])


def slowed(rows, factor, where=lambda row: True):
    return [row | {"time_us": row["time_us"] * factor} if where(row) else row for row in rows]


def write_night(parent, night, rows=ROWS, config=None, manifest=None, name=None, **tables):
    created = datetime(2026, 3, 1, tzinfo=UTC) + timedelta(days=night)
    folder = parent / (name or f"night-{night}")
    write_results(results_of(rows, config, {"created": created.isoformat()} | (manifest or {}), **tables), folder)
    return folder
