"""A drop-in for torch.distributed, whose all_gather and reduce_scatter take tensors of unequal shape.

Importing it also registers the "rankproof" process-group backend. Every other name is torch.distributed's own.
"""

from typing import Any

import torch.distributed as _torch_distributed

from rankproof.distributed.options import BACKEND_NAME as _BACKEND_NAME
from rankproof.distributed.options import Options as Options
from rankproof.distributed.uneven import all_gather as all_gather
from rankproof.distributed.uneven import all_gather_unknown as all_gather_unknown
from rankproof.distributed.uneven import reduce_scatter as reduce_scatter


def __getattr__(name: str) -> Any:
    return getattr(_torch_distributed, name)


def __dir__() -> list[str]:
    return sorted({*dir(_torch_distributed), "Options", "all_gather_unknown"})


def _create_group(settings: Any, options: Options | None) -> _torch_distributed.ProcessGroup:
    from rankproof.distributed.process_group import SharedMemoryGroup  # Only its users pay for importing it.

    if not isinstance(options, Options | None):
        raise ValueError(f"pg_options must be a rankproof.distributed.Options, not {type(options).__name__}")
    timeout_s = settings.timeout.total_seconds()
    return SharedMemoryGroup(settings.store, settings.group_rank, settings.group_size, timeout_s, options or Options())


_torch_distributed.Backend.register_backend(_BACKEND_NAME, _create_group, extended_api=True, devices=["cpu"])
