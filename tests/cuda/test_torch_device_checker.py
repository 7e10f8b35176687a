"""`nccl` through torch is checked in torch's own memory. The model's checker and a CPU tensor stand in for a GPU's."""

import pytest
import torch

from rankproof.backends.torch_memory import DeviceTensorMemory
from rankproof.native import abi
from rankproof.native.checker import BorrowingChecker, Checker, make_data
from rankproof.native.kernels import KernelError
from rankproof.toolchain.build import build
from tests.support.gpu_machine import SOC


def test_a_tensor_is_filled_and_checked_where_it_lies():
    checker = BorrowingChecker(build("cuda-sim", SOC), 0, 60)
    memory = DeviceTensorMemory(1024, torch.float32, torch.device("cpu"), checker)
    data, span, address = make_data("float32", "sum", 2), abi.Span(0, 0, 37), memory.view + 256
    checker.fill(data, span, address)
    assert Checker(build("check")).verify(data, span, memory.tensor(256, 37).data_ptr()).wrong == 0
    memory.write(256 + 20, bytes([memory.read(256 + 20, 1)[0] ^ 1]))
    found = checker.verify(data, span, address)
    assert (found.wrong, found.first_bad) == (1, 5)
    with pytest.raises(KernelError, match="do not lie in"):
        checker.fill(data, span, memory.view + 1000)
