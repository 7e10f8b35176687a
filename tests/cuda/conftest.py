import os
from pathlib import Path

import pytest
from filelock import FileLock

from rankproof.model.paths import KERNELS
from rankproof.toolchain.build import build
from rankproof.toolchain.cuda import CudaFamily
from tests.cuda.machines import SOC, fake_tool, run_compiler
from tests.support import FETCHED, require


@pytest.fixture(scope="session")
def nccl_home():
    home = FETCHED / "nccl/nvidia/nccl"
    require(home.is_dir(), "NCCL's wheel: run .ci/fetch-nccl")
    return home


@pytest.fixture(scope="session")
def stand_in(nccl_home, tmp_path_factory):
    """nccl-local on the model of CUDA, with nccl_stand_in.cpp behind NCCL's real header."""
    folder = tmp_path_factory.getbasetemp()
    if "PYTEST_XDIST_WORKER" in os.environ:
        folder = folder.parent  # one build serves all test processes
    includes = [f"-I{KERNELS / 'cuda/sim/include'}", f"-isystem{nccl_home / 'include'}"]
    source = Path(__file__).with_name("nccl_stand_in.cpp")
    with FileLock(folder / "nccl.lock"):
        if not (folder / "nccl.o").exists():
            run_compiler(*includes, "-c", source, "-o", folder / "nccl.o")
    settings = [
        "-DRANKPROOF_CUDA_SIM=ON",
        f"-DNCCL_INCLUDE_DIR={nccl_home / 'include'}",
        f"-DNCCL_LIBRARY={folder / 'nccl.o'}",
    ]
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(CudaFamily, "cmake_arguments", lambda *_: settings)
        return build("nccl-local", SOC, folder / "librankproof_nccl_local.so")


@pytest.fixture
def gpus(tmp_path, monkeypatch):
    """Call it with the lines that nvidia-smi is to print."""
    monkeypatch.delenv("CUDA_VISIBLE_DEVICES", raising=False)
    monkeypatch.setenv("PATH", f"{tmp_path / 'bin'}{os.pathsep}{os.environ['PATH']}")
    return lambda *lines, status=0: fake_tool(tmp_path / "bin/nvidia-smi", lines, status)
