"""The CUDA backends through a whole run: refused without a GPU, and run with the CPU model in a GPU's place."""

import os
import shutil

import pytest

from rankproof.model.errors import BuildError
from rankproof.model.paths import CONFIGS, KERNELS
from rankproof.toolchain.build import build, library_path
from tests.cuda.machines import H100, OTHER_H100, SOC, fake_toolkit, run_compiler
from tests.support.pipeline import run_stages


def with_driver(folder, source):
    """The environment of a machine whose libcuda is this C++, or with None a file that does not load."""
    library = folder / "libcuda.so.1"
    if source:
        (folder / "driver.cpp").write_text(source)
        run_compiler("-shared", folder / "driver.cpp", "-o", library)
    else:
        library.touch()
    return {"LD_LIBRARY_PATH": os.pathsep.join(filter(None, [str(folder), os.environ.get("LD_LIBRARY_PATH")]))}


@pytest.mark.parametrize(
    "config",
    [
        pytest.param((CONFIGS / "cuda.yaml").read_text(), id="config/cuda.yaml"),
        "suites: [{backends: nccl}]",
        "suites: [{backends: nccl-local}]",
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
    ran = run_stages(tmp_path, "suites: [{backends: cuda}]", env=with_driver(tmp_path, None))
    assert ran.code == 2
    assert "CUDA's driver did not load" in ran.output


def test_a_compile_error_shows_the_compilers_message(tmp_path, monkeypatch):
    shutil.copytree(KERNELS, tmp_path / "kernels")
    (tmp_path / "kernels/cuda/peer/copy.cuh").write_text('#include "no_such_header.h"\n')
    monkeypatch.setattr("rankproof.toolchain.build.KERNELS", tmp_path / "kernels")
    with pytest.raises(BuildError, match=r"copy\.cuh:1.*no_such_header\.h"):
        build("cuda-sim", SOC, tmp_path / "built/librankproof_cuda_sim.so")


def test_the_report_of_a_machine_whose_gpus_are_the_model(gpus, stand_in, nccl_home, tmp_path, monkeypatch):
    model = build("cuda-sim", SOC)
    built = {("check", "host"): build("check"), ("cuda-sim", SOC): model, ("nccl-local", SOC): stand_in}
    gpus(H100, OTHER_H100)
    fake_toolkit(tmp_path / "cuda", "13.0.88")
    for name, folder in (("CUDA_HOME", tmp_path / "cuda"), ("NCCL_HOME", nccl_home), ("RANKPROOF_CACHE", tmp_path)):
        monkeypatch.setenv(name, str(folder))
    for name, library in built.items():
        library_path(*name).parent.mkdir(parents=True)
        shutil.copy(library, library_path(*name))
    config = """
    suites:
      - {name: right, backends: [cuda-sim, nccl-local], algorithms: [put, get, ring], sizes: 1000, timing: 0}
      - {name: wrong, backends: cuda-sim, collectives: all_gather, sizes: 1000, inject: {fault: overrun, rank: 1}}
      - {name: hung, backends: nccl-local, collectives: barrier, timeout: 2, inject: {fault: hang, rank: 1}}
    """
    driver = with_driver(tmp_path, 'extern "C" int cuDriverGetVersion(int* version) { return *version = 13000, 0; }')
    ran = run_stages(tmp_path, config, env=driver)
    assert ran.code == 1, ran.output

    right = ran.suite("right")
    simulated = (right["backend"] == "cuda-sim").tolist()
    assert right["status"].tolist() == ["PASS"] * 6
    assert right["simulated"].tolist() == right["busbw_gb_s"].isna().tolist() == simulated
    [wrong], [hung] = ran.suite("wrong").itertuples(), ran.suite("hung").itertuples()
    assert (wrong.status, wrong.cause, wrong.blamed_ranks) == ("FAIL", "out-of-bounds write", "1")
    assert (hung.status, hung.blamed_ranks) == ("HANG", "1")
    assert "NCCL 9.9.9" in str(ran.manifest)
