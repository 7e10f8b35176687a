"""One real launch of each backend that needs no device."""

import pytest

from rankproof.model.backends import BACKENDS
from tests.support.pipeline import run_stages


@pytest.mark.always
def test_each_gathers_rightly(tmp_path):
    backends = [name for name, spec in BACKENDS.items() if not spec.on_devices]
    suite = {"backends": backends, "collectives": "all_gather", "counts": 37, "iterations": 2, "timing": 0}
    ran = run_stages(tmp_path, {"suites": suite})
    assert dict(ran.cases[["backend", "status"]].values) == dict.fromkeys(backends, "PASS"), ran.output
