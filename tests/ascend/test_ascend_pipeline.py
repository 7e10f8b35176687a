"""The commands that a user types, with ranks as processes."""

import json
import re

import pytest

from rankproof.model.common.paths import KERNELS
from tests.ascend.machines import A2_CHIPS
from tests.ascend.ranks import A2, A5, ALGORITHMS
from tests.support import rankproof
from tests.support.pipeline import run_stages

SUITE = {"collectives": ["all_gather"], "ranks": [2]}


@pytest.mark.parametrize(
    ("soc", "first", "tags"),
    [
        (A2, 1, ["TPUT_ASYNC_MC", "TGET_ASYNC_MC", "RING_TPUT_ASYNC"]),
        (A5, 4, ["URMA_TPUT_MC", "URMA_TGET_MC", "URMA_RING_TPUT"]),
    ],
)
def test_the_demo_prints_the_engines_three(soc, first, tags):
    done = rankproof("demo", "--soc", soc, "--simulate", "--ranks", 3)
    assert done.returncode == 0, done.stdout
    assert re.findall(r"--- Demo (\d)", done.stdout) == [str(first + place) for place in range(3)]
    passes = re.findall(r"^\[(\w+) PASS\] Rank (\d): .* slot\[2\]=\[2000,2001,2002,", done.stdout, re.MULTILINE)
    assert passes == [(tag, rank) for tag in tags for rank in "012"]


def test_one_config_simulates_both_engines_and_claims_no_speed(tmp_path):
    suite = SUITE | {"backends": ["ascend-sim"], "algorithms": ALGORITHMS, "counts": [1, 20_000], "iterations": 2}
    ran = run_stages(tmp_path, {"soc": [A2, A5], "suites": [suite]})
    assert ran.code == 0, ran.output
    assert ran.cases.groupby(["soc", "status", "simulated"]).size().to_dict() == {
        (A2, "PASS", True): 6,
        (A5, "PASS", True): 6,
    }
    assert ran.cases[["time_us", "algbw_gb_s", "busbw_gb_s"]].isna().all(axis=None)
    assert f"a CPU model of {A5}, URMA" in json.dumps(ran.manifest)


@pytest.mark.parametrize(
    ("cann", "suite", "message"),
    [
        ("8.3.RC1", {"backends": ["ascend"]}, "need 9.0 or later"),
        ("9.1.0", {"backends": ["hccl"], "ranks": [4]}, "4 ranks need an NPU each, and this machine has 2"),
    ],
)
def test_a_machine_that_lacks_something_runs_nothing(machine, cann, suite, message):
    machine.install_npus(A2_CHIPS)
    machine.install_cann(cann)
    ran = run_stages(machine.folder, {"suites": [SUITE | suite]})
    assert ran.code == 2
    assert message in ran.output
    assert "rankproof demo --soc Ascend910B4 --simulate" in ran.output
    assert not (ran.out / "summary.json").exists()


def test_the_ready_config_is_valid_and_stops_without_hardware(machine):
    done = rankproof("run", "--config", KERNELS.parent / "config/ascend.yaml", "--out", machine.folder / "results")
    assert done.returncode == 2
    assert "ascend cannot run for" in done.stdout
    assert "ASCEND_HOME_PATH is not set" in done.stdout
