"""What we ask of HCCL, and how: torch_npu puts functions of its own into torch.distributed."""

import ast
from pathlib import Path

import pytest
import torch
import torch.distributed as dist
from torch.distributed import distributed_c10d

from rankproof.backends.base import Binding
from rankproof.backends.torch import TorchCommunicator
from rankproof.backends.torch_hccl import HcclBackend, why_hccl_refuses
from rankproof.model.calls.collectives import COLLECTIVES
from rankproof.model.case import Case
from rankproof.programs.of_cases import operation_of
from rankproof.toolchain.ascend import Cann
from tests.ascend.ranks import A2, A3, A5
from tests.distributed.ranks import run_ranks
from tests.support import FETCHED, require

TORCH_NPU = FETCHED / "torch-npu/python"


def _put_in_the_functions_of_torch_npu():
    """They are taken from its source, as the package loads only with CANN. On CPU tensors they go on to Gloo."""
    patches = ast.parse((TORCH_NPU / "distributed_patches.py").read_text()).body
    [aliases] = [node.value for node in patches if ast.unparse(node).startswith("_PUBLIC_API_ALIASES =")]
    source = ast.parse((TORCH_NPU / "distributed_c10d.py").read_text()).body
    functions = {node.name: node for node in source if isinstance(node, ast.FunctionDef)}
    names = dict(vars(distributed_c10d))
    for public, own in ast.literal_eval(aliases):
        if own.startswith("distributed.distributed_c10d."):
            function = functions[own.rpartition(".")[2]]
            exec(ast.unparse(function), names)
            setattr(dist, public.rpartition(".")[2], names[function.name])


def _make_every_call(rank, size):
    _put_in_the_functions_of_torch_npu()
    assert dist.gather.__name__ == "_gather"
    group = dist.new_group([1, 2])  # so that a rank of the group is not the same rank of the world
    if rank == 0:
        return
    communicator = TorchCommunicator(group, torch.device("cpu"), HcclBackend.traits)
    for collective in COLLECTIVES:
        op, shares = "sum" if "reduce" in collective else "", "ramp" if collective.endswith("_v") else ""
        case = Case("hccl", collective, size, 4, "int8", op, root=1, group=(1, 2), shares=shares)
        memory = communicator.allocate(case, 512)
        memory.write(0, bytes([rank] * 16))
        call = communicator.bind(Binding(operation_of(case, group.rank()), memory, 0, 256))
        for part in (*call.before, *call.start):
            part()
        if collective == "gather":
            assert "all_gather" in call.emulated
            assert memory.read(256, 4) == (bytes([1, 1, 2, 2]) if rank == 2 else bytes(4))


def test_the_functions_of_torch_npu_take_each_of_our_calls():
    require(TORCH_NPU.is_dir(), "the source of torch-npu: run .ci/fetch-torch-npu")
    run_ranks(_make_every_call, 3, "gloo")


@pytest.mark.parametrize(
    ("collective", "dtype", "op", "runs_on"),
    [
        ("all_gather", "float64", "", [A2, A3, A5]),
        ("all_reduce", "uint8", "sum", [A2, A3, A5]),
        ("reduce_scatter", "uint8", "sum", []),
        ("reduce_scatter_v", "uint8", "max", []),
        ("reduce", "float64", "min", [A5]),
        ("reduce_scatter", "int32", "avg", [A5]),
        ("all_reduce", "bfloat16", "prod", []),
        ("all_reduce", "float16", "prod", [A2, A3, A5]),
    ],
)
def test_each_generation_has_its_own_reductions(collective, dtype, op, runs_on):
    case, cann = Case("hccl", collective, 2, 8, dtype, op), Cann(Path(), "9.1.0")
    assert [soc for soc in (A2, A3, A5) if not why_hccl_refuses(case, soc, cann)] == runs_on


def test_an_a5_has_prod_from_cann_9_1_0_on():
    case, versions = Case("hccl", "reduce", 2, 8, op="prod"), ("9.0.1", "9.1.0-beta.3", "9.1.0", "9.2.0-beta.1")
    assert [name for name in versions if not why_hccl_refuses(case, A5, Cann(Path(), name))] == list(versions[2:])
    assert not why_hccl_refuses(case, A3, Cann(Path(), "9.0.1"))


@pytest.mark.parametrize(("group", "root", "runs"), [((), 2, True), ((0, 2), 0, True), ((0, 2), 1, False)])
def test_a_gather_needs_a_root_whose_two_ranks_are_the_same(group, root, runs):
    case = Case("hccl", "gather", 3, 6, root=root, group=group)
    assert (why_hccl_refuses(case, A2, Cann(Path(), "9.1.0")) is None) == runs
