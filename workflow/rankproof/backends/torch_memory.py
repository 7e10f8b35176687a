"""Memory as tensors, on the host or on a device."""

import ctypes

import torch
from torch import Tensor

from rankproof.backends.memory import HostMemory, Memory
from rankproof.native.checker import BorrowingChecker
from rankproof.programs.placing import ALIGNMENT


class DeviceTensorMemory(Memory):
    """From torch's own allocator. It is checked where it lies, or without a checker through a mirror on the host."""

    def __init__(self, size_bytes: int, device: torch.device, checker: BorrowingChecker | None) -> None:
        room = torch.zeros(size_bytes + ALIGNMENT, dtype=torch.uint8, device=device)
        self.bytes = room.narrow(0, -room.data_ptr() % ALIGNMENT, size_bytes)
        super().__init__(self.bytes.data_ptr(), size_bytes)
        self.checker, self._mirror = checker, None if checker else HostMemory(size_bytes)
        if checker:
            checker.borrow(self.address, size_bytes)
            torch.get_device_module(device).synchronize()  # the checker has a stream of its own
        elif self._mirror:
            self.view = self._mirror.address

    def publish(self) -> None:
        if self._mirror:
            self.bytes.copy_(_bytes_of(self._mirror))

    def retrieve(self) -> None:
        if self._mirror:
            _bytes_of(self._mirror).copy_(self.bytes)

    def release(self) -> None:
        device = self.bytes.device
        del self.bytes, self._mirror
        if device.type != "cpu":  # or torch's cache would count as the library's overhead in the next case
            torch.get_device_module(device).empty_cache()


def _bytes_of(memory: Memory) -> Tensor:
    if isinstance(memory, DeviceTensorMemory):
        return memory.bytes
    return torch.frombuffer((ctypes.c_uint8 * memory.size_bytes).from_address(memory.address), dtype=torch.uint8)


def tensor_in(memory: Memory, offset: int, count: int, dtype: torch.dtype, stride: int = 1) -> Tensor:
    """A view of so many elements, from a byte offset on."""
    first = offset // dtype.itemsize if count else 0
    return _bytes_of(memory).view(dtype)[first : first + count * stride : stride]
