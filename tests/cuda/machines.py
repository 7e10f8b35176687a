"""Stand-ins for a GPU machine's tools, and ranks started without the pipeline."""

from dataclasses import replace

from rankproof.model.work import Cases
from rankproof.plan.config import Config
from rankproof.plan.launches import make_plan
from rankproof.toolchain.build import build
from tests.support.gpu_machine import SOC, fake_tool
from tools.simulation.bare_ranks import run_launch

H100 = "9.0, NVIDIA H100 80GB HBM3, GPU-11aa, 580.65.06"
OTHER_H100 = "9.0, NVIDIA H100 80GB HBM3, GPU-22bb, 580.65.06"
A100 = "8.0, NVIDIA A100-SXM4-80GB, GPU-33cc, 580.65.06"


def fake_toolkit(home, version):
    fake_tool(home / "bin/nvcc", [f"Cuda compilation tools, V{version}", "sm_80", "sm_90"])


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
