import os

import pytest

from tests.support.gpu_machine import fake_tool


@pytest.fixture
def gpus(tmp_path, monkeypatch):
    """Call it with the lines that nvidia-smi is to print."""
    monkeypatch.delenv("CUDA_VISIBLE_DEVICES", raising=False)
    monkeypatch.setenv("PATH", f"{tmp_path / 'bin'}{os.pathsep}{os.environ['PATH']}")
    return lambda *lines, status=0: fake_tool(tmp_path / "bin/nvidia-smi", lines, status)
