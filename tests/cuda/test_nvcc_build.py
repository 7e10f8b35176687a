"""The real compiler and the real NCCL: everything up to the first call that needs a driver."""

import re
import shutil
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor

import pytest

from rankproof.model.common.paths import KERNELS
from rankproof.native.kernels import KernelComm, KernelError, KernelLibrary
from rankproof.toolchain.build import build
from tests.support import require
from tests.support.gpu_machine import NCCL_WHEEL


@pytest.fixture(autouse=True)
def strict_nvcc(monkeypatch):
    """ptxas warns of a register spill or any other use of local memory, so here those are errors."""
    require(shutil.which("nvcc"), "nvcc")
    monkeypatch.setenv("RANKPROOF_WERROR", "ON")
    monkeypatch.setenv("CUDA_VISIBLE_DEVICES", "")


def load_without_gpu(path):
    library = KernelLibrary(path)
    with pytest.raises(KernelError, match="cannot find a GPU"):
        KernelComm(library, 0, 1, lambda mine: [mine], timeout_s=1)
    return library


def test_the_kernels_build_for_two_architectures_without_spills():
    socs = ["sm_80", "sm_100"]
    with ThreadPoolExecutor() as pool:
        paths = list(pool.map(lambda soc: build("cuda", soc), socs))
    for soc, path in zip(socs, paths, strict=True):
        assert set(re.findall(rb"-arch (sm_\d+)", path.read_bytes())) == {soc.encode()}
        load_without_gpu(path)


@pytest.mark.parametrize("name", ["nccl-local", "nccl-native"])
def test_it_links_the_real_nccl(name, monkeypatch):
    require(NCCL_WHEEL.is_dir(), "NCCL's wheel: run .ci/fetch-nccl")
    monkeypatch.setenv("NCCL_HOME", str(NCCL_WHEEL))
    path = build(name, "sm_90")
    # In a process of its own: this one may have loaded the stand-in under the same name.
    program = (
        f"import ctypes; ctypes.CDLL({str(path)!r}).ncclGetVersion(ctypes.byref(n := ctypes.c_int())); print(n.value)"
    )
    assert subprocess.check_output([sys.executable, "-c", program], text=True).strip() == "22809"


def test_payloads_move_in_16_byte_accesses_that_see_a_peers_writes():
    includes = [f"-I{KERNELS / folder}" for folder in ("include", "common", "cuda")]
    command = ["nvcc", "-std=c++17", "-arch=sm_90", "-ptx", *includes, KERNELS / "cuda/peer/kernels.cu", "-o", "-"]
    ptx = subprocess.run(command, capture_output=True, text=True, check=True).stdout
    movers = [kernel for kernel in ptx.split(".entry ")[1:] if "barrier" not in kernel.partition("(")[0]]
    assert len(movers) == 3 + 8
    for kernel, access in ((kernel, access) for kernel in movers for access in ("ld", "st")):
        assert re.search(rf"\b{access}\.global\.(v4\.\w32|v2\.\w64)", kernel)
    assert "ld.global.nc" not in ptx  # the read-only cache is not kept coherent
