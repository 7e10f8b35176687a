"""Taking turns with other runs, the planned order, a full disk, and being another Snakefile's module."""

import json
import socket
import sys

import pandas as pd

from rankproof.launch.machine_lock import try_lock
from tests.support import NAMESPACES, REPO, finish, require_namespaces, start
from tests.support.pipeline import Running, begun, run_pipeline

QUICK = {"backends": "mpi", "ranks": 1, "collectives": "all_reduce", "sizes": 64, "timing": 0, "iterations": 1}


def test_a_run_with_another_tmpdir_waits_says_so_and_then_keeps_the_planned_order(tmp_path):
    names = ["z", "m", "q", "a"]
    suites = [{"name": name, "ranks": 1, "command": "true", "judge_by": "exit_status"} for name in names]
    with try_lock(socket.gethostname()):
        running = Running(tmp_path, {"soc": "host", "suites": suites}, env={"TMPDIR": str(tmp_path)})
        assert any("Waiting for another run of yours" in line for line in running.process.stdout)
        assert not begun(running.out)
    started = begun(running.finish().out)
    assert [folder.split("-")[0] for folder in sorted(started, key=started.get)] == names


def test_a_disk_that_fills_during_a_launch_is_named(tmp_path):
    require_namespaces()
    (tmp_path / "results").mkdir()
    script = """mount -t tmpfs -o size=8m tmpfs results; "$@" & run=$!
        until grep -qs '"enter"' results/runs/*/*/rank-0.jsonl; do sleep 0.1; done
        cat /dev/zero > results/filler 2>/dev/null; wait $run; code=$?
        cp results/runs/*/*/end.json .; exit $code"""
    inside = [*NAMESPACES, "--mount", "sh", "-c", script, "sh"]
    config = {"soc": "host", "suites": QUICK | {"soak": 600, "timeout": 600}}
    ran = run_pipeline(tmp_path, config, inside=inside, cwd=tmp_path)
    assert ran.code == 2 and "is full, or its quota is used up" in ran.output, ran.output
    assert "scheduler" not in ran.output
    assert json.loads((tmp_path / "end.json").read_text())["ending"] == "disk full"


def test_a_module_runs_the_config_that_it_is_given(tmp_path):
    config = {"out": "signed", "soc": "host", "suites": [QUICK | {"name": "mine", "in_place": [True]}]}
    lines = ["module signoff:", f"    snakefile: {str(REPO / 'Snakefile')!r}", f"    config: {config!r}"]
    (tmp_path / "Snakefile").write_text(
        "\n".join([*lines, "    prefix: 'nightly'", "use rule * from signoff as signoff_*\n"])
    )
    done = finish(start(sys.executable, "-m", "snakemake", "--cores=1", "--config", "theirs=1", cwd=tmp_path))
    assert done.returncode == 0, done.stdout
    cases = pd.read_csv(tmp_path / "nightly/signed/cases.csv")
    assert cases[["suite", "in_place", "status"]].values.tolist() == [["mine", True, "PASS"]]
