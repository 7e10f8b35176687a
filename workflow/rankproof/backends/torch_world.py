"""A world of torch.distributed ranks."""

from collections.abc import Sequence
from datetime import timedelta
from pathlib import Path
from typing import Any

import torch
import torch.distributed as dist
from torch.distributed.rendezvous import rendezvous

from rankproof.backends.adapters import adapter_of
from rankproof.backends.base import World
from rankproof.backends.torch import TorchBackend
from rankproof.model.backends import BACKENDS

# A rank outside a subgroup waits on the side channel for as long as the case takes. The supervisor finds hangs.
_PATIENCE = timedelta(days=14)


def _torch_adapter(backend: str) -> type[TorchBackend]:
    adapter = adapter_of(BACKENDS[backend])
    assert issubclass(adapter, TorchBackend), f"the adapter of {backend} must be a TorchBackend, as its world is torch"
    return adapter


def select_device(backend: str, local_rank: int) -> torch.device:
    return _torch_adapter(backend).select_device(local_rank)


class GlooWorld(World):
    """Its side channel is a Gloo group of its own, whatever the backend under test."""

    def __init__(self, channel: dist.ProcessGroup) -> None:
        self.rank, self.size, self._channel = channel.rank(), channel.size(), channel

    def exchange(self, value: Any) -> list[Any]:
        values: list[Any] = [None] * self.size
        dist.all_gather_object(values, value, self._channel)
        return values

    def subgroup(self, members: Sequence[int]) -> World | None:
        channel = _side_channel(members)
        return GlooWorld(channel) if self.rank in members else None


class TorchWorld(GlooWorld):
    """Starts the default process group from RANK, WORLD_SIZE, MASTER_ADDR and MASTER_PORT."""

    def __init__(self, backend: str, local_rank: int, timeout_s: float, library: Path | None = None) -> None:
        self.device = select_device(backend, local_rank)
        store, rank, size = next(rendezvous("env://", timeout=_PATIENCE))
        # Ranks take unequal times to import torch, and that must not count against the library's timeout.
        store.set(f"rankproof/arrived/{rank}", "")
        store.wait([f"rankproof/arrived/{peer}" for peer in range(size)], _PATIENCE)
        settings = _torch_adapter(backend).group_settings(backend, timeout_s, library)
        dist.init_process_group(store=store, rank=rank, world_size=size, **settings)
        super().__init__(_side_channel(range(size)))

    def describe(self) -> dict[str, str]:
        return {"torch": str(torch.__version__)}

    def close(self) -> None:
        dist.destroy_process_group()


def _side_channel(members: Sequence[int]) -> Any:
    return dist.new_group(list(members), _PATIENCE, "gloo")
