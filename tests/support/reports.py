"""Generated results, for the tests of the report."""

from itertools import product

from rankproof.analysis import tables
from rankproof.analysis.results import Results, new_manifest
from rankproof.analysis.tables import case_row, make_table
from rankproof.model.calls.collectives import COLLECTIVES, bandwidths
from rankproof.model.case import Case

SIZES = (1 << 10, 1 << 14, 1 << 18, 1 << 22)
VERSUS = {"old": "ompi4", "new": "ompi5", "axis": "mpi", "resident": True, "why_not_resident": ""}
VERSUS |= {"launches": 6, "seconds": 118.0, "differences": []}


def sweep(backends=("host", "gloo"), collectives=("all_gather", "all_reduce"), ranks=(2, 4), sizes=SIZES, **axes):
    """Rows of passing cases."""
    rows = []
    for backend, collective, count, size in product(backends, collectives, ranks, sizes):
        usual = {"op": "sum" if COLLECTIVES[collective].reduces else ""}
        usual["buffers"] = "registered" if backend == "host" else "ordinary"
        time_us = (1 if backend == "host" else 100) + size * count / 2e4
        algbw, busbw = bandwidths(collective, count, size, time_us)
        row = case_row(Case(backend, collective, count, size // 4, **usual | axes))
        row |= {"suite": "sweep", "status": "PASS", "wrong": 0, "timer": "native" if backend == "host" else "python"}
        row["timer_revision"] = 2
        rows.append(row | {"time_us": time_us, "algbw_gb_s": algbw, "busbw_gb_s": busbw})
    return rows


def fail(rows, where, **cells):
    """The rows, with those that `where` picks turned into failures."""
    failure = {"status": "FAIL", "cause": "stale data", "reason": "7 elements are wrong", "blamed_ranks": "1"}
    failure |= {"time_us": None, "algbw_gb_s": None, "busbw_gb_s": None, "wrong": 7, "log": "runs/a/log.txt"}
    return [row | failure | {"rerun": f"rerun {row['case_id']}"} | cells if where(row) else row for row in rows]


def rank_rows(cases, **cells):
    """A row for each rank of each case; the blamed ranks share the case's status and get `cells`."""
    rows = []
    for case in cases:
        blamed = set(case.get("blamed_ranks", "").split())
        for rank in range(case["ranks"]):
            row = {name: case[name] for name in ("case_id", "suite", "time_us")}
            row |= {"rank": rank, "host": f"node{rank // 8}", "status": "PASS", "wrong": 0, "late_us": 0.1}
            rows.append(row | {"status": case["status"], "wrong": 7} | cells if str(rank) in blamed else row)
    return rows


def compared(case, outcome, change=0.0, **cells):
    new = case["time_us"]
    times = {"old_time_us": new and new / (1 + change), "new_time_us": new, "change": change}
    interval = {"change_low": change - 0.03, "change_high": change + 0.03}
    return case | times | interval | {"outcome": outcome, "old_status": "PASS", "new_status": case["status"]} | cells


def training_runs(name="umls", **cells):
    """Runs on 1 and 2 ranks, and their curves."""
    runs, curves = [], []
    for ranks in (1, 2):
        run = {"name": name, "backend": "gloo", "ranks": ranks, "status": "PASS", "run_id": f"{name}{cells}{ranks}"}
        run |= {"epochs_run": 20, "mrr": 0.65, "hits@10": 0.96, "triples_per_s": 1e5 * ranks**0.8}
        runs.append(run | {"scaling_efficiency": ranks**-0.2, "communication_share": 0.2 * (ranks - 1)} | cells)
        for epoch in range(1, 21):
            point = {"run_id": run["run_id"], "epoch": epoch}
            curves.append(point | {"metric": "loss", "value": 1 / epoch})
            if epoch % 5 == 0:
                curves.append(point | {"metric": "hits@10", "value": 1 - 0.8 / epoch})
    return runs, curves


def memory_of(payload_bytes, place="host"):
    """The memory cells of a rank's row."""
    phases = {
        "startup": 60 << 20,
        "communicator": 8 << 20,
        "allocation": payload_bytes + (2 << 20),
        "first_call": 1 << 20,
    }
    return {"payload_bytes": payload_bytes} | {f"{place}_{phase}_bytes": size for phase, size in phases.items()}


def results_of(cases=(), config=None, manifest=None, **others):
    made = {name: make_table(getattr(tables, name.upper()), rows) for name, rows in others.items()}
    whole = new_manifest("run", "2026-03-01T12:00:00+00:00", config or {}) | (manifest or {})
    return Results(whole, make_table(tables.CASES, cases), **made)
