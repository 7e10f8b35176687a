"""Collecting and reporting the generated records of up to 16,384 ranks, beside the first release.

It needs 3 GB of disk.
"""

import json
import os
import shutil
import subprocess
import sys
import time
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import NamedTuple

from benchmarks.generated_records import BAD_CASES, LATE_RANK, Day, write_launch
from benchmarks.support import ROOT, environment_for, first_release, out_folder, print_table, run_parts, target
from rankproof.model.plan import ERRORS, RUNS

USUAL, LARGEST, SMALL = (1024, 1000), (16384, 200), (2, 20)  # ranks and cases
GROWING_RANKS = (2048, 4096, 8192, 16384)
TURNS, SMALL_TURNS = 5, 7

_PRELUDE = """
import pathlib, sys
from rankproof.quick_start import collect_rarely
collect_rarely()  # as in a run of either release
out = pathlib.Path(sys.argv[1])
"""
_COLLECT_AND_REPORT = "from rankproof.pipeline import stages; stages.conclude(out)"
_FIRST_STAGES = [f"from rankproof.pipeline import stages; stages.{stage}(out)" for stage in ("collect", "report")]
# The same launch, in the first release's own plan.
_FIRST_PLAN = """
import json
from rankproof.model.case import Case
from rankproof.model.launch import Launch, Placement
from rankproof.model.plan import Plan
plan = json.loads((out.parent / "plan.json").read_bytes())
[given] = plan["launches"]
cases, placement = tuple(map(Case.from_axes, given["work"]["cases"])), Placement(nodes=given["placement"]["nodes"])
launch = Launch(given["suite"], "mpi", given["ranks"], cases=cases, folder=given["folder"], placement=placement)
Plan(plan["config"], [launch], []).write(out / "plan.json")
"""


class Cost(NamedTuple):
    seconds: float
    peak_gib: float

    @property
    def cells(self) -> list[str]:
        return [f"{self.seconds:.2f} s", f"{self.peak_gib:.2f} GiB"]


@contextmanager
def generated(ranks: int, cases: int, day: Day = Day.USUAL) -> Iterator[Path]:
    shutil.rmtree(folder := out_folder("scale"))
    write_launch(folder, ranks, cases, day)
    os.sync()  # so that writing these out is not timed as collection
    try:
        yield folder
    finally:
        shutil.rmtree(folder)


def run(code: str, folder: Path, root: Path = ROOT) -> Cost:
    """From the start of an interpreter to its end."""
    started = time.perf_counter()
    child = subprocess.Popen([sys.executable, "-c", _PRELUDE + code, folder], env=environment_for(root))
    _, status, usage = os.wait4(child.pid, 0)
    if status or any((folder / ERRORS).glob("*")):
        sys.exit(f"this failed in {root}:\n{code}")
    return Cost(time.perf_counter() - started, usage.ru_maxrss / 2**20)


def both_releases(ranks: int, cases: int, turns: int) -> tuple[Cost, Cost]:
    """The first release and the checkout take turns on the same records. Each one's median."""
    root, old, new = first_release(), [], []
    with generated(ranks, cases) as folder:
        (own := folder / "first-release").joinpath(".rankproof").mkdir(parents=True)
        (own / RUNS).symlink_to(folder / RUNS)
        run(_FIRST_PLAN, own, root)
        for _ in range(turns):
            for file in (each / name for each in (own, folder) for name in ("ranks.csv", "summary.json")):
                file.unlink(missing_ok=True)  # as in a new run
            seconds, peaks = zip(*(run(stage, own, root) for stage in _FIRST_STAGES), strict=True)
            old.append(Cost(sum(seconds), max(peaks)))
            new.append(run(_COLLECT_AND_REPORT, folder))
        if ranks > LATE_RANK:
            check_findings(own, cases)
            check_findings(folder, cases)
    return sorted(old)[turns // 2], sorted(new)[turns // 2]


def check_findings(folder: Path, cases: int) -> None:
    summary = json.loads((folder / "summary.json").read_bytes())
    counts = summary["counts"]["PASS"], summary["counts"]["FAIL"]
    late = [f"rank {LATE_RANK} " in suspect for suspect in summary["suspects"]]
    if counts != (cases - BAD_CASES, BAD_CASES) or late != [True]:
        sys.exit(f"the report does not hold what was planted: {summary}")


def _shape(ranks: int, cases: int) -> str:
    return f"{ranks:,} ranks, {cases:,} cases"


def targets() -> None:
    old, new = both_releases(*USUAL, TURNS)
    with generated(*LARGEST) as folder:
        largest = run(_COLLECT_AND_REPORT, folder)
        check_findings(folder, LARGEST[1])
    gain = old.seconds / new.seconds
    in_time = target(f"at most {old.seconds:.1f} s", largest.seconds <= old.seconds)
    rows = [
        [_shape(*USUAL), *old.cells, *new.cells, f"{gain:.1f}x as fast; {target('4x', gain >= 4)}"],
        [_shape(*LARGEST), "refused", "", *largest.cells, f"{in_time}; {target('2 GiB', largest.peak_gib <= 2)}"],
    ]
    print_table("Collecting and reporting", ["Records", "First release", "Peak", "Now", "Peak", "Target"], rows)


def small() -> None:
    old, new = both_releases(*SMALL, SMALL_TURNS)
    row = [_shape(*SMALL), old.cells[0], new.cells[0], f"{old.seconds / new.seconds:.1f}x"]
    print_table("A small run", ["Records", "First release", "Now", "As fast"], [row])


def growth() -> None:
    """What each further million records cost stays level if the growth is linear."""
    rows, cases, before = [], LARGEST[1], None
    for ranks in GROWING_RANKS:
        with generated(ranks, cases) as folder:
            cost, millions = run(_COLLECT_AND_REPORT, folder), ranks * cases / 1e6
            check_findings(folder, cases)
        further = ["", ""]
        if before:
            further = Cost(
                *((now - then) / (millions - before[1]) for now, then in zip(cost, before[0], strict=True))
            ).cells
        rows.append([f"{ranks:,}", *cost.cells, *further])
        before = cost, millions
    header = ["Ranks", "Time", "Peak", "Time per further million records", "Memory per further million"]
    print_table(f"Growth, with {cases} cases", header, rows)


def bad_days() -> None:
    (ranks, cases), rows = LARGEST, []
    for day in (day for day in Day if day != Day.USUAL):
        with generated(ranks // 4, cases, day) as folder:
            quarter = run(_COLLECT_AND_REPORT, folder)
        with generated(ranks, cases, day) as folder:
            cost, page_mb = run(_COLLECT_AND_REPORT, folder), (folder / "report.html").stat().st_size / 1e6
        rows.append([day, *cost.cells, f"{page_mb:.1f} MB", f"{cost.seconds / quarter.seconds:.1f}x"])
    print_table(f"Bad days, with {_shape(*LARGEST)}", ["Day", "Time", "Peak", "Page", "Time for 4x the ranks"], rows)


if __name__ == "__main__":
    run_parts(__doc__, targets, small, growth, bad_days)
