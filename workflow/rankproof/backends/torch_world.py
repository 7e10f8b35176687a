"""A world of torch.distributed ranks."""

import importlib
from collections.abc import Sequence
from datetime import timedelta
from pathlib import Path
from typing import Any

import torch
import torch.distributed as dist
from torch.distributed.rendezvous import rendezvous

from rankproof.backends.base import World
from rankproof.distributed import Options

# A rank outside a subgroup waits on the side channel for as long as the case takes. The supervisor finds hangs.
_PATIENCE = timedelta(days=14)
_DEVICE_TYPES = {"nccl": "cuda", "hccl": "npu"}
# A device library ends the process on its timeout, which would read as a crash: the supervisor must come first.
_DEVICE_GRACE_S = 60


def select_device(backend: str, local_rank: int) -> torch.device:
    if backend not in _DEVICE_TYPES:
        return torch.device("cpu")
    if backend == "hccl":
        importlib.import_module("torch_npu")  # registers the device and the backend
    device = torch.device(_DEVICE_TYPES[backend], local_rank)
    torch.get_device_module(device).set_device(device)
    return device


def group_settings(backend: str, timeout_s: float, library: Path | None) -> dict[str, Any]:
    """The arguments of init_process_group and new_group for the backend under test."""
    return {
        "backend": backend,
        "timeout": timedelta(seconds=timeout_s + (_DEVICE_GRACE_S if backend in _DEVICE_TYPES else 0)),
        "pg_options": Options(library=library) if backend == "rankproof" else None,
    }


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
        dist.init_process_group(store=store, rank=rank, world_size=size, **group_settings(backend, timeout_s, library))
        super().__init__(_side_channel(range(size)))

    def describe(self) -> dict[str, str]:
        return {"torch": str(torch.__version__)}

    def close(self) -> None:
        dist.destroy_process_group()


def _side_channel(members: Sequence[int]) -> Any:
    return dist.new_group(list(members), _PATIENCE, "gloo")
