import os
import subprocess
from pathlib import Path

from rankproof.quick_start import python_module
from tests.support import UNOPTIMISED


def test_ranks_race_to_build_then_ddp_and_accelerate_match_one_process(tmp_path):
    torchrun = [*python_module("torch.distributed.run"), "--standalone", "--local-addr=127.0.0.1"]
    run = subprocess.run(
        [*torchrun, "--nproc-per-node=2", Path(__file__).with_name("train_linear.py")],
        env=os.environ | UNOPTIMISED | {"RANKPROOF_CACHE": str(tmp_path)},
        capture_output=True,
        text=True,
        timeout=900,
    )
    assert run.returncode == 0, run.stderr
    lines = [line.split() for line in run.stdout.splitlines()]
    assert [backend for backend, _ in lines] == ["rankproof"] * 2
    assert all(float(distance) < 1e-12 for _, distance in lines)
    assert len(list(tmp_path.rglob("*.so"))) == 1
