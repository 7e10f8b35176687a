"""How long the pipeline itself takes: `python -m benchmarks.pipeline`."""

import json
import os
import shutil
import subprocess
import sys
import time
from datetime import datetime
from pathlib import Path

from benchmarks.support import hardware, out_folder, print_table, target
from rankproof.analysis.results import read_results
from rankproof.model.plan import PLAN_FILE, RUNS, Plan

RANKPROOF = [sys.executable, "-m", "rankproof"]
LARGE = {
    "soc": "host",
    "suites": {"collectives": "all", "dtypes": "all", "ranks": [2, 4], "sizes": {"min": 64, "max": "8M"}},
}
_PLAN = """
import sys
from pathlib import Path
from rankproof.pipeline.results_folder import open_run
from rankproof.plan.request import Request
open_run(Request(Path(sys.argv[1]), Path(sys.argv[2])))
"""


def seconds(*command: object) -> float:
    started = time.perf_counter()
    subprocess.run(list(map(str, command)), check=True, stdout=subprocess.DEVNULL)
    return time.perf_counter() - started


def launch_seconds(folder: Path) -> float:
    ends = [json.loads((folder / "attempt-1" / name).read_bytes())["at"] for name in ("begin.json", "end.json")]
    return (datetime.fromisoformat(ends[1]) - datetime.fromisoformat(ends[0])).total_seconds()


def main() -> None:
    shutil.rmtree(out_folder("pipeline"))
    out = out_folder("pipeline")
    os.environ["RANKPROOF_CACHE"] = str(out / "cache")
    run = [*RANKPROOF, "run", "--out", out / "default"]
    cold, warm, idle = seconds(*run), seconds(*run, "--fresh"), seconds(*run)
    (out / "large.yaml").write_text(json.dumps(LARGE))
    planning = seconds(sys.executable, "-c", _PLAN, out / "large", out / "large.yaml")
    planned = sum(len(launch.cases) for launch in Plan.read(out / "large" / PLAN_FILE).launches)

    print(hardware())
    results = read_results(out / "default")
    rows = [
        (f"default run: {len(results.cases)} cases and a training", warm, 120),
        ("the same, building the kernels first", cold, 120),
        ("rerun with nothing to do", idle, 5),
        (f"planning {planned:,} cases, start-up and probing included", planning, 5),
    ]
    cells = [(name, f"{took:.1f}", target(f"at most {limit} s", took <= limit)) for name, took, limit in rows]
    print_table("The pipeline", ["", "seconds", "target"], cells)
    launches = Plan.read(out / "default" / PLAN_FILE).launches
    took = {
        f"{launch.suite}: {launch.backend}, {launch.ranks} ranks": launch_seconds(
            out / "default" / RUNS / launch.folder
        )
        for launch in launches
    }
    took["the rest: planning, Snakemake, tables and report"] = warm - sum(took.values())
    print_table("Where the default run's time goes", ["", "seconds"], [(name, f"{s:.0f}") for name, s in took.items()])


if __name__ == "__main__":
    main()
