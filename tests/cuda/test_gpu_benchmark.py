"""benchmarks/gpu.py, with the CPU model in place of a GPU."""

import os
import re
import subprocess
import sys
from pathlib import Path

import numpy

from benchmarks import gpu
from rankproof.model.common.errors import MissingToolError
from rankproof.toolchain.build import build
from tests.cuda.machines import H100, run_suites
from tests.support import REPO
from tests.support.gpu_machine import SOC


def run_with_numpy_alone(tmp_path, *arguments):
    """-S hides the installed packages."""
    packages = tmp_path / "packages"
    packages.mkdir()
    for part in Path(numpy.__file__).parents[1].glob("numpy*"):
        (packages / part.name).symlink_to(part)
    environment = os.environ | {"PYTHONPATH": os.pathsep.join([str(REPO / "workflow"), str(packages)])}
    command = [sys.executable, "-S", "-m", "benchmarks.gpu", *arguments]
    return subprocess.run(command, cwd=REPO, env=environment, capture_output=True, text=True, timeout=600)


def test_simulated_it_checks_threads_and_processes_and_gives_no_speed(tmp_path):
    build("check"), build("cuda-sim", SOC)
    done = run_with_numpy_alone(tmp_path, "--simulate")
    assert done.returncode == 0, done.stdout + done.stderr
    assert re.search(r"PASS: (\d{3}) of \1 cases passed, all simulated", done.stdout)
    assert "2 processes, through IPC" in done.stdout
    assert "GB/s" not in done.stdout


def test_without_a_gpu_it_exits_2(gpus, tmp_path):
    gpus("No devices were found", status=6)
    done = run_with_numpy_alone(tmp_path)
    assert done.returncode == 2
    assert "No devices were found" in done.stderr
    assert "--simulate" in done.stderr


def test_the_path_that_a_gpu_would_take(gpus, gpu_machine, tmp_path, monkeypatch, capsys):
    def require(_, backend, soc, ranks):
        if backend == "nccl":
            raise MissingToolError("no torch")

    gpus(H100)
    libraries = {"check": build("check"), "cuda": build("cuda-sim", SOC)}
    libraries |= {name: gpu_machine.library(name) for name in ("nccl-local", "nccl-native")}
    every_case = gpu.checked_cases
    monkeypatch.setattr(gpu, "build", lambda name, soc=None: libraries[name])
    monkeypatch.setattr(gpu, "checked_cases", lambda run, _: every_case(run, [3])[::25])
    monkeypatch.setattr(gpu, "TIMED_SIZES", [4096])
    monkeypatch.setattr(gpu, "TIMING_S", 0)
    monkeypatch.setattr(gpu, "_use_one_gpu", lambda: None)
    monkeypatch.setattr(gpu.CudaFamily, "require", require)
    status = gpu.measure(simulate=False, out=tmp_path)
    printed = capsys.readouterr().out
    assert status == 0, printed
    assert "Left out: no torch" in printed
    assert "| cudaMemcpyAsync |" in printed
    assert len(re.findall(r"^\| cuda, .* \| 80%: \S+ \|$", printed, re.MULTILINE)) == 3 * 5
    assert "| nccl-local, 1 rank | 0 | 8 | 2 | 4 |" in printed and "| nccl-native, 1 rank |" in printed


def test_a_rank_that_dies_leaves_no_pass(tmp_path):
    suite = {"counts": [5], "inject": {"fault": "crash", "rank": 1}}
    outcomes = run_suites("cuda-sim", build("cuda-sim", SOC), 2, [suite], tmp_path / "run", as_processes=True)
    assert [outcome.status for outcome in outcomes] == ["NOT_RUN", "NOT_RUN"]
    assert "exit status" in outcomes[0].reason
