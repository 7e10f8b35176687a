"""A case's memory as a tensor: on the host or a device, dense or strided."""

import ctypes

import torch
from torch import Tensor

from rankproof.backends.base import ALIGNMENT, Memory
from rankproof.native.checker import BorrowingChecker
from rankproof.native.pages import Pages

# Copies and comparisons go through integers, so that every bit pattern survives.
_INTEGERS = {1: torch.int8, 2: torch.int16, 4: torch.int32, 8: torch.int64}


def _on_host(size_bytes: int, dtype: torch.dtype) -> Tensor:
    """In pages like those of the other backends. Torch's allocator asks for no huge ones, and is slow to fill."""
    pages = Pages(size_bytes)
    room = (ctypes.c_uint8 * size_bytes).from_address(pages.address)
    vars(room)["pages"] = pages  # the tensor keeps the room, and so the pages
    return torch.frombuffer(room, dtype=torch.uint8).view(dtype)


def _aligned(size_bytes: int, device: torch.device, dtype: torch.dtype) -> Tensor:
    room = torch.zeros(size_bytes + ALIGNMENT, dtype=torch.uint8, device=device)
    start = -room.data_ptr() % ALIGNMENT
    return room[start : start + size_bytes].view(dtype)


class TensorMemory(Memory):
    def __init__(self, size_bytes: int, dtype: torch.dtype) -> None:
        self._elements = _on_host(size_bytes, dtype)
        super().__init__(self._elements.data_ptr(), size_bytes)

    def tensor(self, offset_bytes: int, count: int) -> Tensor:
        """What the library is handed."""
        return self._elements.narrow(0, offset_bytes // self._elements.itemsize, count)

    def release(self) -> None:
        del self._elements


class DeviceTensorMemory(TensorMemory):
    """From torch's own allocator, and checked where it lies."""

    def __init__(self, size_bytes: int, dtype: torch.dtype, device: torch.device, checker: BorrowingChecker) -> None:
        self._elements = _aligned(size_bytes, device, dtype)
        Memory.__init__(self, self._elements.data_ptr(), size_bytes)
        checker.borrow(self.address, size_bytes)
        self.checker = checker
        self._wait_for_torch()

    def read(self, offset: int, length: int) -> bytes:
        return self._elements.view(torch.uint8)[offset : offset + length].cpu().numpy().tobytes()

    def write(self, offset: int, data: bytes) -> None:
        part = self._elements.view(torch.uint8)[offset : offset + len(data)]
        part.copy_(torch.frombuffer(bytearray(data), dtype=torch.uint8))
        self._wait_for_torch()

    def _wait_for_torch(self) -> None:
        """The checker has a stream of its own."""
        torch.get_device_module(self._elements.device).synchronize()

    def release(self) -> None:
        device = self._elements.device
        super().release()
        _empty_cache(device)


def _empty_cache(device: torch.device) -> None:
    """Or torch's cache would count as the library's overhead in the next case."""
    if device.type != "cpu":
        torch.get_device_module(device).empty_cache()


class MirroredTensorMemory(TensorMemory):
    """On a device, or with a gap after each element, and so checked through a dense copy on the host."""

    def __init__(self, size_bytes: int, dtype: torch.dtype, device: torch.device, strided: bool, rank: int) -> None:
        word = _INTEGERS[min(dtype.itemsize, max(_INTEGERS))]
        super().__init__(size_bytes, word)
        stride, words = 2 if strided else 1, dtype.itemsize // word.itemsize
        self._mirror = self._elements.view(-1, words)
        self._rows = _aligned(stride * size_bytes, device, word).view(-1, stride, words)
        self._elements = self._rows.view(dtype)[:, 0, 0]
        self.address = self._rows.data_ptr()
        # It differs by rank, or a gap that was copied from a peer's gap would look untouched.
        self._gap = int.from_bytes(bytes([0x41 + rank % 0x3E]) * word.itemsize)

    def publish(self) -> None:
        self._rows[:, 0].copy_(self._mirror)
        self._rows[:, 1:].fill_(self._gap)

    def retrieve(self) -> None:
        self._mirror.copy_(self._rows[:, 0])

    def stray_elements(self) -> int:
        return int(torch.count_nonzero((self._rows[:, 1:] != self._gap).any(-1)))

    def release(self) -> None:
        device = self._rows.device
        del self._elements, self._mirror, self._rows
        _empty_cache(device)
