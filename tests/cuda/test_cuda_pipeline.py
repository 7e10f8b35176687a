"""The CUDA backends through a whole run: refused without a GPU, and run with the CPU model in a GPU's place."""

import shutil

import pytest

from rankproof.model.common.errors import BuildError
from rankproof.model.common.paths import CONFIGS, KERNELS
from rankproof.toolchain.build import build
from tests.cuda.machines import H100
from tests.support.gpu_machine import SOC
from tests.support.pipeline import run_stages


@pytest.mark.parametrize(
    "config",
    [
        pytest.param((CONFIGS / "cuda.yaml").read_text(), id="config/cuda.yaml"),
        "suites: [{backends: nccl}]",
        "suites: [{backends: nccl-local}]",
        "suites: [{backends: nccl-native}]",
        "{soc: sm_90, suites: [{backends: host}]}",
    ],
)
def test_a_missing_gpu_is_never_a_pass(gpus, tmp_path, config):
    gpus("No devices were found", status=6)
    ran = run_stages(tmp_path, config)
    assert ran.code == 2
    assert "No devices were found" in ran.output
    assert "rankproof demo --soc sm_90 --simulate" in ran.output
    assert not (ran.out / "summary.json").exists()


def test_a_gpu_that_cuda_cannot_reach_is_refused_before_any_launch(gpus, tmp_path):
    gpus(H100)
    (tmp_path / "libcuda.so.1").touch()
    ran = run_stages(tmp_path, "suites: [{backends: cuda}]", env={"LD_LIBRARY_PATH": str(tmp_path)})
    assert ran.code == 2
    assert "CUDA's driver did not load" in ran.output


def test_a_compile_error_shows_the_compilers_message(tmp_path, monkeypatch):
    shutil.copytree(KERNELS, tmp_path / "kernels")
    (tmp_path / "kernels/cuda/peer/copy.cuh").write_text('#include "no_such_header.h"\n')
    monkeypatch.setattr("rankproof.toolchain.build.KERNELS", tmp_path / "kernels")
    with pytest.raises(BuildError, match=r"copy\.cuh:1.*no_such_header\.h"):
        build("cuda-sim", SOC, tmp_path / "built/librankproof_cuda_sim.so")


def test_the_report_of_a_machine_whose_gpus_are_the_model(gpu_machine, tmp_path):
    config = """
    suites:
      - {name: right, backends: [cuda-sim, nccl-local], algorithms: [put, get, ring], sizes: 1000, timing: 0}
      - {name: wrong, backends: cuda-sim, collectives: all_gather, sizes: 1000, inject: {fault: overrun, rank: 1}}
      - {name: hung, backends: nccl-local, collectives: barrier, timeout: 2, inject: {fault: hang, rank: 1}}
    """
    ran = run_stages(tmp_path, config, env=gpu_machine.environment)
    assert ran.code == 1, ran.output

    right = ran.suite("right")
    simulated = (right["backend"] == "cuda-sim").tolist()
    assert right["status"].tolist() == ["PASS"] * 6
    assert right["simulated"].tolist() == right["busbw_gb_s"].isna().tolist() == simulated
    [wrong], [hung] = ran.suite("wrong").itertuples(), ran.suite("hung").itertuples()
    assert (wrong.status, wrong.cause, wrong.blamed_ranks) == ("FAIL", "out-of-bounds write", "1")
    assert (hung.status, hung.blamed_ranks) == ("HANG", "1")
    assert "NCCL 9.9.9" in str(ran.manifest)
