"""What each rank of benchmarks.torch_library runs. Rank 0 writes the times to the file named."""

import json
import os
import sys
import time
from collections.abc import Callable, Iterator
from functools import partial
from pathlib import Path
from random import Random
from typing import NamedTuple

import torch
from torch import Tensor

import rankproof.distributed as dist
from rankproof.distributed import gather_methods, reduce_methods

KIB, MIB = 1 << 10, 1 << 20
ALL_REDUCE_SIZES = (4, KIB, 16 * KIB, 64 * KIB, MIB, 16 * MIB, 64 * MIB, 256 * MIB)
OTHER_SIZES = (KIB, 16 * MIB)
UNEVEN_SIZES = (KIB, 256 * KIB, 16 * MIB)
SHARES = {"ramp": lambda rank: rank + 1, "one heavy": lambda rank: 1 if rank else 20}
SECONDS_A_SIDE, ROUNDS = 0.15, 9

all_gather_single = getattr(dist, "all_gather_single", dist.all_gather_into_tensor)
reduce_scatter_single = getattr(dist, "reduce_scatter_single", dist.reduce_scatter_tensor)


class Buffers(NamedTuple):
    source: Tensor  # holds rank + 1 before each call
    result: Tensor
    expected: Tensor


def is_oversubscribed() -> bool:
    return dist.get_world_size() > len(os.sched_getaffinity(0))


def compare(sides: dict[str, Callable[[], object]], buffers: Buffers) -> dict[str, float]:
    """Microseconds for each side. They take turns, so that a change in the machine's speed meets them all."""

    def timed(call: Callable[[], object]) -> float:
        # Written anew, as by a real program: unchanged data would stay in the peers' caches.
        buffers.source.fill_(dist.get_rank() + 1)
        dist.barrier()
        started = time.perf_counter()
        call()
        return time.perf_counter() - started

    def slowest(calls: int, call: Callable[[], object]) -> Tensor:
        times = torch.tensor([timed(call) for _ in range(calls)])
        dist.all_reduce(times, dist.ReduceOp.MAX)
        return times

    # Gloo now and then stalls for a time slice, so its median settles only over many calls.
    fewest = 30 if buffers.source.nbytes + buffers.result.nbytes < MIB and not is_oversubscribed() else 1
    calls = {}
    for name, call in sides.items():
        buffers.result.fill_(-1)
        timed(call)
        if not torch.equal(buffers.result, buffers.expected.expand_as(buffers.result)):
            raise AssertionError(f"{name} gave a wrong result")
        calls[name] = min(max(int(SECONDS_A_SIDE / ROUNDS / slowest(2, call).min()), fewest), 200)
    orders = [Random(seed).sample(list(sides), len(sides)) for seed in range(ROUNDS)]
    rounds = [{name: slowest(calls[name], sides[name]) for name in order} for order in orders]
    return {name: 1e6 * torch.cat([times[name] for times in rounds]).median().item() for name in sides}


def gathered(counts: list[int]) -> Tensor:
    return torch.arange(1.0, len(counts) + 1).repeat_interleave(torch.tensor(counts))


def summed() -> Tensor:
    return torch.arange(1.0, dist.get_world_size() + 1).sum()


def even_calls(size: int) -> dict[str, tuple[Callable[..., object], Buffers]]:
    ranks = dist.get_world_size()
    whole, other, shard = torch.empty(size // 4), torch.empty(size // 4), torch.empty(size // 4 // ranks)
    joined = gathered([len(shard)] * ranks)
    return {
        "all_gather": (partial(all_gather_single, whole, shard), Buffers(shard, whole, joined)),
        "reduce_scatter": (partial(reduce_scatter_single, shard, whole), Buffers(whole, shard, summed())),
        "broadcast": (partial(dist.broadcast, whole, 0), Buffers(whole, whole, torch.ones(1))),
        "all_to_all": (partial(dist.all_to_all_single, other, whole), Buffers(whole, other, joined)),
    }


def backends(gloo: dist.ProcessGroup) -> Iterator[dict]:
    def row(collective: str, size: int, call: Callable[..., object], buffers: Buffers) -> dict:
        sides = {"gloo": partial(call, group=gloo), "rankproof": partial(call, group=dist.group.WORLD)}
        return {"collective": collective, "bytes": size, "us": compare(sides, buffers)}

    for size in ALL_REDUCE_SIZES[: -2 if is_oversubscribed() else None]:
        tensor = torch.empty(size // 4)
        yield row("all_reduce", size, partial(dist.all_reduce, tensor), Buffers(tensor, tensor, summed()))
    for size in OTHER_SIZES:
        for collective, (call, buffers) in even_calls(size).items():
            yield row(collective, size, call, buffers)


def uneven(gloo: dist.ProcessGroup) -> Iterator[dict]:
    for size in UNEVEN_SIZES:
        for shares, weight in SHARES.items():
            weights = [weight(rank) for rank in range(dist.get_world_size())]
            counts = [size // 4 * part // sum(weights) for part in weights]
            whole, own = torch.empty(sum(counts)), torch.empty(counts[dist.get_rank()])
            shards = list(whole.split(counts))
            for ways, call, buffers in (
                (gather_methods, partial(dist.all_gather, shards, own), Buffers(own, whole, gathered(counts))),
                (reduce_methods, partial(dist.reduce_scatter, own, shards), Buffers(whole, own, summed())),
            ):
                sides = {name: partial(call, group=gloo, algorithm=name) for name in (*ways.METHODS, "auto")}
                sides["on the rankproof backend"] = call
                row = {"collective": call.func.__name__, "bytes": size, "shares": shares, "auto": ways.fastest(shards)}
                yield row | {"us": compare(sides, buffers)}


def main() -> None:
    dist.init_process_group("rankproof")
    gloo = dist.new_group(backend="gloo")
    rows = [*backends(gloo), *uneven(gloo)]
    if dist.get_rank() == 0:
        Path(sys.argv[1]).write_text(json.dumps(rows))
    dist.destroy_process_group()


if __name__ == "__main__":
    main()
