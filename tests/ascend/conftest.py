import os

import pytest

from tests.ascend.machines import Machine


@pytest.fixture
def machine(tmp_path, monkeypatch):
    """A machine with neither driver nor CANN, until the test adds them."""
    for name in ("ASCEND_HOME_PATH", "ASCEND_RT_VISIBLE_DEVICES", "PTO_ISA_ROOT"):
        monkeypatch.delenv(name, raising=False)
    monkeypatch.setenv("PATH", f"{tmp_path / 'bin'}{os.pathsep}{os.environ['PATH']}")
    made = Machine(tmp_path, monkeypatch)
    made.install_npus("", status=1)
    return made
