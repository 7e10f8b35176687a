"""The Python reproducer passes on a sound call, and fails on Gloo's known fault with strided tensors."""

import sys

import pytest
import torch

from rankproof.model.case import Case
from rankproof.reproducers import torch_program
from tests.support import finish, forked_ranks, start

SOUND = {
    "all_reduce": {"op": "prod", "dtype": "bfloat16", "form": "nonblocking", "pacing": "back_to_back"},
    "reduce": {"op": "avg", "root": 1, "offset": 3},
    "reduce_scatter": {"op": "max", "data": "special", "in_place": True},
    "gather": {"dtype": "int8", "root": 1},
    "all_to_all_v": {"dtype": "complex64", "shares": "ramp"},
    "send_recv": {"dtype": "bool", "in_place": True},
}


def run(case, folder):
    (program := folder / torch_program.FILE_NAME).write_text(torch_program.source(case, 120))
    return finish(start(*forked_ranks.launcher(case.ranks), sys.executable, "-m", "tests.support.script", program))


@pytest.mark.parametrize("collective", SOUND)
def test_it_passes_on_a_sound_call(collective, tmp_path):
    done = run(Case("gloo", collective, 2, 18, **SOUND[collective]), tmp_path)
    assert (done.returncode, done.stdout.count("checking")) == (0, 2), done.stdout


@pytest.mark.skipif(not torch.__version__.startswith("2.13.0"), reason="the fault is known of torch 2.13.0")
def test_it_fails_on_a_faulty_call(tmp_path):
    done = run(Case("gloo", "all_reduce", 2, 18, op="sum", strided=True, in_place=True), tmp_path)
    assert done.returncode == 1 and "but got" in done.stdout, done.stdout
