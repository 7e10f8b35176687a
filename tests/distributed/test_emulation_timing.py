"""The copy with which we emulate a form that torch lacks is not the library's time."""

from types import SimpleNamespace

import pytest
import torch
import torch.distributed as dist

from rankproof.backends import base
from rankproof.backends.base import Binding
from rankproof.backends.torch import TorchCommunicator
from rankproof.backends.torch_calls import Traits
from rankproof.model.case import Case
from rankproof.model.layout import layout_of


@pytest.fixture
def communicator():
    dist.init_process_group("gloo", store=dist.HashStore(), rank=0, world_size=1)
    yield TorchCommunicator(dist.group.WORLD, torch.device("cpu"), Traits())
    dist.destroy_process_group()


@pytest.mark.parametrize(
    ("collective", "in_place"), [("all_reduce", False), ("reduce", False), ("broadcast", False), ("all_to_all", True)]
)
def test_the_copy_comes_before_the_first_clock_reading(communicator, monkeypatch, collective, in_place):
    events, copy = [], torch.Tensor.copy_
    monkeypatch.setattr(torch.Tensor, "copy_", lambda *tensors: (events.append("copy"), copy(*tensors)))
    monkeypatch.setattr(base, "time", SimpleNamespace(perf_counter_ns=lambda: events.append("clock") or 0))
    op = "sum" if "reduce" in collective else ""
    case = Case(backend="gloo", collective=collective, ranks=1, dtype="int32", op=op, count=2, in_place=in_place)
    memory, output = communicator.allocate(case, 512), 0 if in_place else 256
    memory.write(0, b"12345678")
    operation = communicator.bind(Binding(case, layout_of(case, 0), memory, 0, output))
    operation.run_timed()
    assert operation.emulated
    assert events == ["copy", "clock", "clock", "clock"]
    assert memory.read(output, 8) == b"12345678"
