"""gloo and rankproof as backends of the pipeline. tests/worker takes gloo through the dtypes and ops."""

import pytest
import torch
import torch.distributed as dist

from rankproof.model.calls.collectives import COLLECTIVES
from rankproof.model.calls.dtypes import DTYPES, OPS
from tests.distributed.ranks import run_ranks
from tests.support.pipeline import run_stages

CONFIG = """
suites:
  - {name: types, backends: [rankproof], collectives: all, ranks: [2], counts: [37], dtypes: all, ops: all,
     iterations: 2, timing: 0}
  - {name: places, backends: [gloo, rankproof], collectives: all, algorithms: all, ranks: [3], counts: [5],
     groups: [[1, 2]], roots: [1], offsets: [1], in_place: [false, true], strided: [false, true],
     iterations: 2, timing: 0}
"""


@pytest.fixture(scope="module")
def cases(tmp_path_factory):
    ran = run_stages(tmp_path_factory.mktemp("torch"), CONFIG)
    assert ran.code in (0, 1), ran.output
    return ran.cases


@pytest.mark.parametrize("backend", ["gloo", "rankproof"])
def test_every_collective_and_algorithm_passes(cases, backend):
    dense = cases[(cases.backend == backend) & ~cases.strided]
    assert set(dense.status) == {"PASS", "SKIP"}
    passed = dense[dense.status == "PASS"]
    assert set(passed.collective) == set(COLLECTIVES)
    assert set(passed.algorithm) == {"auto", "per_rank", "padded", "all_to_all", "send_recv"}


def test_our_backend_passes_every_dtype_and_op(cases):
    types = cases[cases.suite == "types"]
    assert (set(types.status), set(types.dtype), set(types.op)) == ({"PASS"}, set(DTYPES), {"", *OPS})


def test_what_gloo_lacks_is_skipped_with_the_reason(cases):
    skipped = cases[(cases.status == "SKIP") & ~(cases.in_place & (cases.collective == "all_to_all_v"))]
    assert set(skipped.reason) == {
        f"gloo refuses strided tensors in {name}" for name in ("all_to_all", "all_to_all_v", "send_recv")
    }


def _gloo_refuses(rank, size):
    view = torch.zeros(4)[::2]
    with pytest.raises(RuntimeError, match="can't be cast"):
        dist.all_reduce(torch.ones(1, dtype=torch.int32), dist.ReduceOp.AVG)
    with pytest.raises((RuntimeError, ValueError), match="contiguous"):
        dist.all_to_all_single(torch.zeros(2), view)
    with pytest.raises((RuntimeError, ValueError), match="contiguous"):
        dist.isend(view, 1 - rank)


def test_those_reasons_are_true():
    run_ranks(_gloo_refuses, 2, "gloo")


def test_emulation_is_labelled(cases):
    passed = cases[(cases.status == "PASS") & (cases.algorithm == "auto")]
    labelled = set(passed[passed.emulated != ""][["backend", "collective", "in_place"]].itertuples(index=False))
    forms = {"all_reduce": False, "reduce": False, "broadcast": False, "all_to_all": True, "send_recv": True}
    assert labelled == {
        *((backend, *form) for backend in ("gloo", "rankproof") for form in forms.items()),
        *(("gloo", name, in_place) for name in ("all_gather_v", "reduce_scatter_v") for in_place in (False, True)),
    }


@pytest.mark.skipif(not torch.__version__.startswith("2.13."), reason="the fault is known in torch 2.13")
def test_gloos_fault_with_strided_tensors_is_found(cases):
    failed = cases[~cases.status.isin(["PASS", "SKIP"])]
    assert set(failed[["backend", "strided", "status"]].itertuples(index=False)) == {("gloo", True, "FAIL")}
    assert set(failed.collective) == {"all_reduce", "broadcast", "reduce", "scatter", "all_to_all"}


def test_strided_tensors_pass_where_our_code_takes_them(cases):
    ours = cases[(cases.backend == "rankproof") | cases.collective.isin(["all_gather_v", "reduce_scatter_v"])]
    assert set(ours[ours.strided & (ours.collective != "all_to_all_v")].status) == {"PASS"}
