"""The processes that train together: one alone, or several through accelerate."""

import os
import warnings
from collections.abc import Callable
from contextlib import AbstractContextManager, nullcontext
from typing import Any

import torch
import torch.distributed as dist
from torch import nn
from torch.utils._pytree import tree_map_only
from torch.utils.data import DataLoader

from rankproof.training.settings import SettingError


class Team:
    def __init__(self, use_accelerator: bool | None, use_gpu: bool, device: str | torch.device | None) -> None:
        launched = dist.get_world_size() if dist.is_initialized() else int(os.environ.get("WORLD_SIZE", 1))
        self.device = _choose_device(use_gpu, device)
        self.rank = self.local_rank = 0
        self.size = 1
        # Goes around each call that waits for other ranks, for whoever watches or times them.
        self.meeting: Callable[[str], AbstractContextManager[object]] = nullcontext
        self._accelerator = None
        if launched > 1 if use_accelerator is None else use_accelerator:
            from accelerate import Accelerator

            # Unless it is told to use the CPU, accelerate quietly leaves each CPU rank to train by itself.
            self._accelerator = accelerator = Accelerator(cpu=self.device.type == "cpu", mixed_precision="no")
            self.device, self.size = accelerator.device, accelerator.num_processes
            self.rank, self.local_rank = accelerator.process_index, accelerator.local_process_index
            if self.size != launched:
                raise SettingError(f"{launched} ranks were started, but accelerate sees {self.size}; use torchrun")

    def prepare_model(self, model: nn.Module) -> nn.Module:
        model = model.to(self.device)
        return self._accelerator.prepare_model(model) if self._accelerator and self.size > 1 else model

    def prepare_loader(self, loader: Any) -> Any:
        if self._accelerator and self.size > 1 and isinstance(loader, DataLoader):
            return self._accelerator.prepare_data_loader(loader)
        return loader

    def to_device(self, data: Any) -> Any:
        if self.device.type == "cpu":
            return data
        return tree_map_only(torch.Tensor, lambda tensor: tensor.to(self.device, non_blocking=True), data)

    def total(self, *values: float) -> list[float]:
        if self.size == 1:
            return list(values)
        summed = torch.tensor(values, dtype=torch.float32, device=self.device)
        with self.meeting("all_reduce"):
            dist.all_reduce(summed)
        return summed.tolist()

    def from_first(self, value: Any) -> Any:
        """Rank 0's value, so that all ranks take the same turn."""
        values = [value]
        if self.size > 1:
            with self.meeting("broadcast"):
                dist.broadcast_object_list(values, src=0, device=self.device)
        return values[0]


def _choose_device(use_gpu: bool, wanted: str | torch.device | None) -> torch.device:
    present = torch.accelerator.current_accelerator(check_available=True) if use_gpu else None
    try:
        device = present if wanted is None else torch.device(wanted)
    except RuntimeError as error:
        raise SettingError(f"device is {wanted!r}; use a name such as cpu, cuda:0 or npu:0") from error
    if use_gpu and device and device.type != "cpu" and not present:
        warnings.warn(f"there is no {device} here, so training runs on the CPU", stacklevel=4)
    return device if present and device else torch.device("cpu")
