"""Stand-ins for a GPU machine's tools, and ranks started without the pipeline."""

import os
import shlex
import subprocess
from dataclasses import replace

from benchmarks.gpu_ranks import run_launch
from rankproof.model.work import Cases
from rankproof.plan.config import Config
from rankproof.plan.launches import make_plan
from rankproof.toolchain.build import build

SOC = "sm_90"
H100 = "9.0, NVIDIA H100 80GB HBM3, GPU-11aa, 580.65.06"
OTHER_H100 = "9.0, NVIDIA H100 80GB HBM3, GPU-22bb, 580.65.06"
A100 = "8.0, NVIDIA A100-SXM4-80GB, GPU-33cc, 580.65.06"


def fake_tool(path, lines, status=0):
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_text(f"#!/bin/sh\nprintf '%s\\n' {shlex.join(lines)}\nexit {status}\n")
    path.chmod(0o755)


def fake_toolkit(home, version):
    fake_tool(home / "bin/nvcc", [f"Cuda compilation tools, V{version}", "sm_80", "sm_90"])


def run_compiler(*arguments):
    flags = ["-std=c++17", "-fPIC", "-Wall", "-Wextra", "-Werror"]
    subprocess.run([*shlex.split(os.environ.get("CXX") or "c++"), *flags, *arguments], check=True)


def run_suites(backend, library, ranks, suites, folder, *, as_processes=False):
    """The outcomes of all the suites' cases, from one start of the ranks."""
    config = Config.model_validate({"suites": [{"backends": [backend], "ranks": [ranks]} | suite for suite in suites]})
    launches = make_plan(config, {backend: [SOC]}).launches
    cases = tuple(dict.fromkeys(case for launch in launches for case in launch.cases))
    libraries = {"check": str(build("check")), backend: str(library)}
    return run_launch(replace(launches[0], work=Cases(cases), libraries=libraries), folder, as_processes=as_processes)


def not_passed(outcomes):
    assert outcomes
    return [(outcome.case.axes(), outcome.status, outcome.reason) for outcome in outcomes if outcome.status != "PASS"]
