"""From the command to the verdict, in turn with the last release: `python -m benchmarks.pipeline`."""

import compileall
import json
import shutil
import statistics
import subprocess
import sys
import time
from pathlib import Path

from benchmarks.support import LAST_RELEASE, ROOT, environment_for, out_folder, print_table, release, run_parts, target
from rankproof.analysis.results import read_results
from rankproof.model.calls.collectives import COLLECTIVES
from rankproof.model.calls.dtypes import DTYPES
from rankproof.model.plan import PLAN_FILE, RUNS, Plan
from rankproof.model.stored.records import BEGIN_FILE, END_FILE

RUN = [sys.executable, "-P", "-m", "rankproof", "run"]
SMALL = {
    "suites": {
        "backends": "mpi",
        "collectives": ["all_reduce", "all_gather"],
        "ranks": 2,
        "sizes": {"min": 64, "max": "32K", "factor": 2},
    }
}
LARGE = {
    "soc": "host",
    "suites": {
        "collectives": list(COLLECTIVES),
        "dtypes": list(DTYPES),
        "ranks": [2, 4],
        "sizes": {"min": 64, "max": "8M"},
    },
}
_PLAN = """
import sys
from pathlib import Path
from rankproof.pipeline.results_folder import open_run
from rankproof.plan.request import Request
open_run(Request(Path(sys.argv[1]), Path(sys.argv[2])))
"""


def seconds(*command: object, root: Path = ROOT) -> float:
    started = time.perf_counter()
    subprocess.run(list(map(str, command)), check=True, stdout=subprocess.DEVNULL, env=environment_for(root))
    return time.perf_counter() - started


def config_file(name: str, config: dict) -> Path:
    file = out_folder("pipeline") / f"{name}.yaml"
    file.write_text(json.dumps(config))
    return file


def in_turn(name: str, turns: int, most_s: float, *options: object) -> list[Path]:
    """Returns the results folders of the last release and of the checkout."""
    roots = [release(LAST_RELEASE), ROOT]
    folders = [out_folder("pipeline") / f"{name}-{side}" for side in ("last", "now")]
    times = [
        [seconds(*RUN, "--fresh", "--out", out, *options, root=root) for root, out in zip(roots, folders, strict=True)]
        for _ in range(turns)
    ]
    old_calls, new_calls = (read_results(folder).cases.set_index("case_id")["iterations"] for folder in folders)
    if differing := set(old_calls.index) ^ set(new_calls.index):
        sys.exit(f"the two releases ran different cases: {differing}")
    old, new = map(statistics.median, zip(*times, strict=True))
    rows = [
        ["seconds", f"{old:.1f}", f"{new:.1f}", target(f"at most {most_s}", new <= most_s)],
        ["calls checked", old_calls.sum(), new_calls.sum(), target("no fewer", new_calls.sum() >= old_calls.sum())],
    ]
    print_table(f"The {name} run, of {len(new_calls)} cases: medians of {turns}", ["", LAST_RELEASE, "Now", ""], rows)
    return folders


def default() -> None:
    folders = in_turn("default", 3, 20)
    old, new = map(launch_seconds, folders)
    rows = [(name, f"{old[name]:.1f}", f"{new[name]:.1f}") for name in new]
    print_table("Its launches, in seconds", ["", LAST_RELEASE, "Now"], rows)
    idle = seconds(*RUN, "--continue", "--out", folders[1])
    print(f"\nWith --continue, and nothing to launch: {idle:.1f} s; {target('at most 5 s', idle <= 5)}")


def launch_seconds(out: Path) -> dict[str, float]:
    took = {}
    for launch in Plan.read(out / PLAN_FILE).launches:
        began, ended = ((out / RUNS / launch.folder / "attempt-1" / name).stat() for name in (BEGIN_FILE, END_FILE))
        took[f"{launch.suite}: {launch.backend}, {launch.ranks} ranks"] = ended.st_mtime - began.st_mtime
    return took


def small() -> None:
    in_turn("small", 9, 2.5, "--config", config_file("small", SMALL))


def planning() -> None:
    out = out_folder("pipeline") / "large"
    took = seconds(sys.executable, "-c", _PLAN, out, config_file("large", LARGE))
    planned = sum(len(launch.cases) for launch in Plan.read(out / PLAN_FILE).launches)
    aim = target("at most 5 s", took <= 5)
    print(f"\nPlanning {planned:,} cases, start-up and probing included: {took:.1f} s; {aim}")


def warm_up() -> None:
    """Each release builds its kernels and compiles its Python, as after an install."""
    shutil.rmtree(out_folder("pipeline"))
    config = config_file("warm-up", {"suites": {"backends": "host", "collectives": "all_reduce", "sizes": 64}})
    for number, root in enumerate((release(LAST_RELEASE), ROOT)):
        compileall.compile_dir(root / "workflow", quiet=1)
        seconds(*RUN, "--out", out_folder("pipeline") / f"warm-up-{number}", "--config", config, root=root)


if __name__ == "__main__":
    run_parts(__doc__, default, small, planning, first=warm_up)
