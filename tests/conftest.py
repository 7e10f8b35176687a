import os
import tempfile

import pytest
from hypothesis import settings

from tests.support import REPO

# Tests run side by side, and an OpenMP thread that spins keeps the one it waits for off the core.
os.environ.setdefault("OMP_WAIT_POLICY", "PASSIVE")

settings.register_profile("seeded", derandomize=True, deadline=None, database=None)
settings.load_profile("seeded")


@pytest.fixture(scope="session", autouse=True)
def child_environment():
    """Children import this checkout, and each test process has a machine lock of its own."""
    with pytest.MonkeyPatch.context() as patch, tempfile.TemporaryDirectory(ignore_cleanup_errors=True) as scratch:
        patch.setenv("PYTHONPATH", os.pathsep.join([str(REPO / "workflow"), str(REPO)]))
        patch.setenv("TMPDIR", scratch)
        patch.setenv("RANKPROOF_TURNS", f"tests-{os.getpid()}")
        yield
