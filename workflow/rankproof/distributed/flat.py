"""Tensors as runs of memory. Libraries read raw storage, and Gloo does so even where a tensor is strided."""

from collections.abc import Sequence

import torch
from torch import Tensor


def is_plain(tensor: Tensor) -> bool:
    """Whether the bytes at the tensor's address are its elements, in order."""
    return tensor.is_contiguous() and not (tensor.is_conj() or tensor.is_neg())


def plain(tensor: Tensor) -> Tensor:
    """The tensor, or a copy of it that is plain."""
    return tensor if is_plain(tensor) else tensor.detach().resolve_conj().resolve_neg().contiguous()


def flat_input(tensor: Tensor) -> Tensor:
    # Not view(-1): it keeps the odd stride that a contiguous tensor of one element may have.
    return plain(tensor.detach()).as_strided((tensor.numel(),), (1,))


def flat_output(tensor: Tensor) -> Tensor:
    """Room for a result: the tensor's own memory, or else a stand-in that `write_back` empties."""
    return flat_input(tensor) if is_plain(tensor) else tensor.new_empty(tensor.numel())


def write_back(tensors: Sequence[Tensor], flats: Sequence[Tensor]) -> None:
    for tensor, flat in zip(tensors, flats, strict=True):
        if not is_plain(tensor):
            tensor.detach().copy_(flat.view(tensor.dtype).view(tensor.shape))


def as_bytes(flat: Tensor) -> Tensor:
    """Every library moves bytes, whichever dtypes it knows."""
    return flat.view(torch.uint8)


def overlap(one: Tensor, other: Tensor) -> bool:
    """Whether two plain tensors share memory."""
    return one.data_ptr() < other.data_ptr() + other.nbytes and other.data_ptr() < one.data_ptr() + one.nbytes
