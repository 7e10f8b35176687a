"""The copy with which we emulate a form that torch lacks is not the library's time."""

import pytest
import torch
import torch.distributed as dist

from rankproof.backends.base import Binding
from rankproof.backends.torch import TorchCommunicator
from rankproof.backends.torch_calls import Traits
from rankproof.model.case import Case
from rankproof.programs.of_cases import operation_of


@pytest.fixture
def communicator():
    dist.init_process_group("gloo", store=dist.HashStore(), rank=0, world_size=1)
    yield TorchCommunicator(dist.group.WORLD, torch.device("cpu"), Traits())
    dist.destroy_process_group()


@pytest.mark.parametrize(
    ("collective", "in_place"), [("all_reduce", False), ("reduce", False), ("broadcast", False), ("all_to_all", True)]
)
def test_the_copy_is_apart_from_the_call(communicator, collective, in_place):
    op = "sum" if "reduce" in collective else ""
    case = Case(backend="gloo", collective=collective, ranks=1, dtype="int32", op=op, count=2, in_place=in_place)
    memory, output = communicator.allocate(case, 512), 0 if in_place else 256
    memory.write(0, b"12345678")
    call = communicator.bind(Binding(operation_of(case, 0), memory, 0, output))
    assert call.emulated and len(call.before) == 1
    call.before[0]()
    memory.write(0, b"87654321")  # the call takes only the copy
    call.start[0]()
    assert memory.read(output, 8) == b"12345678"
