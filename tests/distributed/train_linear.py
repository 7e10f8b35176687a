"""A torch program that knows nothing of rankproof but its import and its name. It prints how far it is from SGD."""

from copy import deepcopy
from functools import partial

import torch
import torch.distributed as dist
from accelerate import Accelerator
from torch.distributed.fsdp import fully_shard
from torch.distributed.optim import ZeroRedundancyOptimizer
from torch.distributed.tensor import DTensor, init_device_mesh
from torch.nn.parallel import DistributedDataParallel

import rankproof.distributed  # noqa: F401

dist.init_process_group("rankproof")
rank, size = dist.get_rank(), dist.get_world_size()
torch.manual_seed(0)
start = torch.nn.Sequential(torch.nn.Linear(4, 8), torch.nn.Tanh(), torch.nn.Linear(8, 1)).double()
batches = torch.randn(5, 4 * size, 5, dtype=torch.float64)


def train(model, rows, backward=torch.Tensor.backward, make_optimizer=torch.optim.SGD):
    optimizer = make_optimizer(model.parameters(), lr=0.1)
    for batch in batches[:, rows]:
        optimizer.zero_grad()
        backward((model(batch[:, :4]) - batch[:, 4:]).square().mean())
        optimizer.step()
    whole = [part.full_tensor() if isinstance(part, DTensor) else part for part in model.parameters()]
    return torch.nn.utils.parameters_to_vector(whole)


alone, ours = train(deepcopy(start), slice(None)), slice(rank, None, size)
accelerator = Accelerator(cpu=True)
assert accelerator.gather(torch.tensor([rank])).tolist() == list(range(size))
zero = partial(ZeroRedundancyOptimizer, optimizer_class=torch.optim.SGD)
results = [
    train(DistributedDataParallel(deepcopy(start)), ours),
    train(DistributedDataParallel(deepcopy(start), find_unused_parameters=True), ours),
    train(DistributedDataParallel(deepcopy(start)), ours, make_optimizer=zero),
    train(fully_shard(deepcopy(start), mesh=init_device_mesh("cpu", (size,))), ours),
    train(accelerator.prepare(deepcopy(start)), ours, accelerator.backward),
]
print(f"{dist.get_backend()} {max((result - alone).abs().max().item() for result in results)}\n", end="")
dist.destroy_process_group()
