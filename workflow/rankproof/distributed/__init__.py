"""A drop-in for torch.distributed, whose all_gather and reduce_scatter take tensors of unequal shape.

Importing it also registers the "rankproof" process-group backend. Every other name is torch.distributed's own.
"""

from typing import Any

import torch.distributed as _torch_distributed

from rankproof.distributed.uneven import all_gather as all_gather
from rankproof.distributed.uneven import all_gather_unknown as all_gather_unknown
from rankproof.distributed.uneven import reduce_scatter as reduce_scatter


def __getattr__(name: str) -> Any:
    return getattr(_torch_distributed, name)


def __dir__() -> list[str]:
    return sorted({*dir(_torch_distributed), "all_gather_unknown"})
