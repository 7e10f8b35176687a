"""A world of torch.distributed ranks."""

import os
import struct
from datetime import timedelta
from pathlib import Path
from typing import Any

import torch
import torch.distributed as dist
from torch.distributed.rendezvous import rendezvous

from rankproof.backends.adapters import adapter_of
from rankproof.backends.torch import TorchBackend
from rankproof.backends.tree import Link, TreeWorld
from rankproof.model.backends import BACKENDS

# A rank outside a subgroup waits on the side channel for as long as the case takes. The supervisor finds hangs.
_PATIENCE = timedelta(days=14)
_LAZY = "TORCH_GLOO_LAZY_INIT"
_HEAD_BYTES = 1024
_HEAD = struct.Struct(f"<Q{_HEAD_BYTES}s")


def _torch_adapter(backend: str) -> type[TorchBackend]:
    adapter = adapter_of(BACKENDS[backend])
    assert issubclass(adapter, TorchBackend), f"the adapter of {backend} must be a TorchBackend, as its world is torch"
    return adapter


def select_device(backend: str, local_rank: int) -> torch.device:
    return _torch_adapter(backend).select_device(local_rank)


class _GlooLink(Link):
    """A receiver must know how much comes, so a message starts with a part of fixed size that holds its length."""

    def __init__(self, channel: dist.ProcessGroup) -> None:
        self._channel = channel

    def send(self, message: bytes, peer: int) -> None:
        for part in (_HEAD.pack(len(message), message), message[_HEAD_BYTES:]):
            if part:
                self._channel.send([torch.frombuffer(bytearray(part), dtype=torch.uint8)], peer, 0).wait()

    def receive(self, peer: int) -> bytes:
        length, start = _HEAD.unpack(self._take(_HEAD.size, peer))
        return bytes(start[:length] if length <= _HEAD_BYTES else start + self._take(length - _HEAD_BYTES, peer))

    def _take(self, length: int, peer: int) -> bytearray:
        part = bytearray(length)
        self._channel.recv([torch.frombuffer(part, dtype=torch.uint8)], peer, 0).wait()
        return part


class GlooWorld(TreeWorld):
    """Its side channel is a Gloo group of its own, whatever the backend under test."""

    def __init__(self, channel: dist.ProcessGroup) -> None:
        super().__init__(_GlooLink(channel), range(channel.size()), channel.rank())


class TorchWorld(GlooWorld):
    """Starts the default process group from RANK, WORLD_SIZE, MASTER_ADDR and MASTER_PORT."""

    def __init__(self, backend: str, local_rank: int, timeout_s: float, library: Path | None = None) -> None:
        self.device = select_device(backend, local_rank)
        store, rank, size = next(rendezvous("env://", timeout=_PATIENCE))
        # Ranks take unequal times to import torch, and that must not count against the library's timeout.
        if store.add("rankproof/arrived", 1) == size:
            store.set("rankproof/all arrived", "")
        store.wait(["rankproof/all arrived"], _PATIENCE)
        settings = _torch_adapter(backend).group_settings(backend, timeout_s, library)
        dist.init_process_group(store=store, rank=rank, world_size=size, **settings)
        super().__init__(_side_channel())

    def describe(self) -> dict[str, str]:
        return {"torch": str(torch.__version__)}

    def close(self) -> None:
        dist.destroy_process_group()


def _side_channel() -> Any:
    """Only the pairs that talk are connected, where Gloo would connect all. A Gloo under test is left as it is."""
    before, os.environ[_LAZY] = os.environ.get(_LAZY), "1"
    channel = dist.new_group(timeout=_PATIENCE, backend="gloo")
    if before is None:
        del os.environ[_LAZY]
    else:
        os.environ[_LAZY] = before
    return channel
