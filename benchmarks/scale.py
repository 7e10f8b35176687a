"""Collecting and reporting generated records of up to 1,024 ranks, and opening the page. Needs chromium."""

import json
import os
import random
import shutil
import subprocess
import sys
import time
from itertools import product
from pathlib import Path

import orjson
from playwright.sync_api import Browser, sync_playwright

from benchmarks.support import hardware, out_folder, print_table, target
from rankproof.model.case import Case
from rankproof.model.collectives import COLLECTIVES
from rankproof.model.dtypes import DTYPES
from rankproof.model.launch import Launch, Placement
from rankproof.model.plan import PLAN_FILE, RUNS, Plan
from rankproof.model.records import BEGIN_FILE, END_FILE, Ending, Record, attempt_folder, records_file
from rankproof.model.work import Cases

RANK_COUNTS = (256, 512, 1024)
COLLECTIVES_RUN = ("all_gather", "all_reduce", "reduce_scatter", "broadcast", "all_to_all")
SIZES = 25  # with the above, 1,000 cases
BAD_RANK, LATE_RANK = 3, 77
BAD_CASES = 20

# The page must note this itself: it answers nobody while it starts plotly.
_NOTE_TABLE = """new MutationObserver(() => document.querySelector(".case") && (window.tableAt ??= performance.now()))
  .observe(document, { subtree: true, childList: true })"""


def write_records(folder: Path, ranks: int) -> int:
    """A launch as its ranks would leave it, with one rank wrong in some cases and another always late."""
    cases = tuple(
        Case("mpi", collective, ranks, ranks << power, dtype, "sum" * COLLECTIVES[collective].reduces, nodes=ranks // 8)
        for collective, dtype, power in product(COLLECTIVES_RUN, DTYPES, range(SIZES))
    )
    launch = Launch("sweep", "mpi", ranks, work=Cases(cases), folder="sweep", placement=Placement(nodes=ranks // 8))
    attempt = attempt_folder(folder / RUNS / launch.folder, 1)
    attempt.mkdir(parents=True)
    Plan({"suites": [{"name": "sweep"}]}, [launch], []).write(folder / PLAN_FILE)
    (attempt / BEGIN_FILE).write_text(json.dumps({"first_task": 0}))
    (attempt / END_FILE).write_text(json.dumps({"ending": Ending.EXITED, "at": "2026-01-01T00:00:00+00:00"}))
    jitter, tasks = random.Random(0), [(case.case_id, case.bytes) for case in cases]
    for rank in range(ranks):
        events: list[Record] = [
            {"event": "start", "host": f"node{rank // 8}"},
            {"event": "world", "rank": rank, "size": ranks},
            {"event": "ready", "cores": [rank % 8], "oversubscribed": False, "library": "generated"},
        ]
        for number, (case_id, size) in enumerate(tasks):
            task = {"at": 1.7e9 + number, "task": case_id}
            leave = _leave(size, rank, jitter.random(), wrong=rank == BAD_RANK and number < BAD_CASES)
            events += [{"event": "enter", **task}, {"event": "leave", **task, **leave}]
        records_file(attempt, rank).write_bytes(b"\n".join(map(orjson.dumps, [*events, {"event": "finish"}])))
    os.sync()  # so that writing these out is not timed as collection
    return len(cases)


def _leave(size: int, rank: int, jitter: float, wrong: bool) -> Record:
    slowest = 20 + size / 2e4
    own = round(slowest * (0.9 + 0.1 * jitter), 3)
    leave = {"status": "PASS", "wrong": 0, "iterations": 21, "timer": "python", "emulated": ""}
    leave |= {"slowest_us": slowest, "time_us": own, "min_us": own - 1, "p99_us": own + 4, "max_us": own + 5}
    leave |= {"late_us": round(5 * jitter + 3000 * (rank == LATE_RANK), 3), "payload_bytes": 2 * size}
    phases = {"startup": 9e7, "communicator": 2e7, "allocation": 2 * size, "first_call": 1e6, "growth": 0}
    leave |= {f"host_{phase}_bytes": int(used + 4096 * jitter) for phase, used in phases.items()}
    failure = {"status": "FAIL", "wrong": 1, "first_bad_index": 0, "failures": 1, "cause": "flipped bit"}
    return leave | failure | {"reason": "1 wrong, the first at index 0"} if wrong else leave


def run_stage(name: str, folder: Path) -> tuple[float, int]:
    """Seconds and peak bytes of one of the pipeline's stages, in a process of its own as in a real run."""
    code = f"import sys, pathlib; from rankproof.pipeline import stages; stages.{name}(pathlib.Path(sys.argv[1]))"
    started = time.perf_counter()
    child = subprocess.Popen([sys.executable, "-c", code, folder])
    _, status, usage = os.wait4(child.pid, 0)
    if status:
        sys.exit(f"{name} failed")
    return time.perf_counter() - started, usage.ru_maxrss * 1024


def check_findings(folder: Path, cases: int) -> None:
    summary = json.loads((folder / "summary.json").read_bytes())
    counts = summary["counts"]["PASS"], summary["counts"]["FAIL"]
    late = [f"rank {LATE_RANK} " in suspect for suspect in summary["suspects"]]
    if counts != (cases - BAD_CASES, BAD_CASES) or late != [True]:
        sys.exit(f"the report does not hold what was planted: {summary}")


def open_page(browser: Browser, folder: Path) -> tuple[float, float]:
    """Seconds until the verdict and the case table are there, and until the first charts are drawn too."""
    page = browser.new_page()
    started = time.perf_counter()
    page.add_init_script(_NOTE_TABLE)
    page.goto((folder / "report.html").as_uri() + "#speed")
    page.wait_for_selector("body[data-ready] #speed .point", timeout=120_000)
    seconds = page.evaluate("window.tableAt") / 1000, time.perf_counter() - started
    page.close()
    return seconds


def main() -> None:
    print(hardware())
    rows, totals = [], []
    with sync_playwright() as playwright:
        browser = playwright.chromium.launch(executable_path=shutil.which("chromium"))
        for ranks in RANK_COUNTS:
            shutil.rmtree(folder := out_folder(f"scale/{ranks}"))
            cases = write_records(folder, ranks)
            (collect_s, collect_bytes), (report_s, report_bytes) = (run_stage(s, folder) for s in ("collect", "report"))
            shutil.rmtree(folder / RUNS)
            check_findings(folder, cases)
            total, peak = collect_s + report_s, max(collect_bytes, report_bytes) / 2**30
            size, (table, opening) = (folder / "report.html").stat().st_size / 1e6, open_page(browser, folder)
            totals.append(total)
            times = (f"{seconds:.1f} s" for seconds in (collect_s, report_s, total))
            rows.append(
                [f"{ranks:,}", *times, f"{peak:.2f} GiB", f"{size:.1f} MB", f"{table:.1f} s", f"{opening:.1f} s"]
            )
    header = ["Ranks", "Collect", "Report", "Both", "Peak memory", "Page", "Verdict and table", "First charts"]
    print_table(f"Collecting and reporting {cases:,} cases (generated records)", header, rows)
    growth, scale = totals[-1] / totals[0], RANK_COUNTS[-1] // RANK_COUNTS[0]
    print_table(
        f"At {RANK_COUNTS[-1]:,} ranks",
        ["Figure", "Measured", "Target"],
        [
            ["Collected and reported in", f"{total:.1f} s", target("at most 60 s", total <= 60)],
            ["Peak memory", f"{peak:.2f} GiB", target("at most 2 GiB", peak <= 2)],
            ["Size of the page", f"{size:.1f} MB", target("under 15 MB", size < 15)],
            ["The page opens, charts included, in", f"{opening:.1f} s", target("at most 3 s", opening <= 3)],
            [f"Time for {scale}x the ranks", f"{growth:.1f}x", target(f"linear, at most {scale}x", growth <= scale)],
        ],
    )


if __name__ == "__main__":
    main()
