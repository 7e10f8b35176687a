"""Running a function on real ranks. They are forked from one process that has imported torch, which is slow to."""

import faulthandler
import multiprocessing
import os
import tempfile
import time
import traceback
import warnings
from datetime import timedelta
from pathlib import Path

import torch

import rankproof.distributed as dist
from rankproof.toolchain.build import build

_CONTEXT = multiprocessing.get_context("forkserver")
_CONTEXT.set_forkserver_preload(["pytest", "rankproof.distributed.process_group", __name__])
_LIMIT_S = 180


def run_ranks(body, size, backend, *arguments):
    """Call `body(rank, size, *arguments)` on each rank. With no backend, the body calls `join` itself."""
    if backend != "gloo":
        build("host")
    with tempfile.TemporaryDirectory() as folder:
        ranks = [
            _CONTEXT.Process(target=_rank, args=(body, rank, size, backend, arguments, folder)) for rank in range(size)
        ]
        for process in ranks:
            process.start()
        while any(process.is_alive() for process in ranks) and not any(process.exitcode for process in ranks):
            time.sleep(0.02)
        codes = [process.exitcode for process in ranks]
        for process in ranks:
            process.kill()
            process.join()
        assert codes == [0] * size, "\n".join(path.read_text() for path in sorted(Path(folder).glob("error-*")))


def join(backend, timeout_s=120, **settings):
    dist.init_process_group(
        backend,
        os.environ["TEST_STORE"],
        timedelta(seconds=timeout_s),
        int(os.environ["WORLD_SIZE"]),
        int(os.environ["RANK"]),
        **settings,
    )


def _rank(body, rank, size, backend, arguments, folder):
    os.environ.update(RANK=str(rank), WORLD_SIZE=str(size), TEST_STORE=f"file://{folder}/store")
    torch.set_num_threads(1)
    warnings.simplefilter("error", UserWarning)
    errors = Path(folder, f"error-{rank}").open("w")  # noqa: SIM115
    faulthandler.enable(errors)
    faulthandler.dump_traceback_later(_LIMIT_S, file=errors, exit=True)
    try:
        if backend:
            join(backend)
        body(rank, size, *arguments)
        if backend:
            dist.barrier()
            dist.destroy_process_group()
    except BaseException:
        print(f"rank {rank}: {traceback.format_exc()}", file=errors, flush=True)
        os._exit(1)


def sample(shape, seed, dtype=torch.float32):
    """Small whole numbers, so that every order of reduction gives the same result."""
    generator = torch.Generator().manual_seed(seed)
    values = torch.randint(0 if dtype == torch.bool else 1, 2 if dtype == torch.bool else 5, shape, generator=generator)
    return (values + 1j * values.square()).to(dtype) if dtype.is_complex else values.to(dtype)


def strided(tensor):
    """An equal tensor with a gap after each element, and the gaps, which hold zeros."""
    room = tensor.new_zeros(*tensor.shape, 2)
    room[..., 0] = tensor
    return room[..., 0], room[..., 1]


def same(actual, expected):
    """Tensors, or lists of them. torch.testing would take most of these tests' time."""
    if isinstance(expected, torch.Tensor):
        assert actual.dtype == expected.dtype and torch.equal(actual, expected), f"{actual} is not {expected}"
    else:
        for pair in zip(actual, expected, strict=True):
            same(*pair)


def reduced(parts, op):
    total = parts[0].clone()
    for part in parts[1:]:
        total = {
            "SUM": total.add,
            "AVG": total.add,
            "PRODUCT": total.mul,
            "MIN": total.minimum,
            "MAX": total.maximum,
            "BAND": total.__and__,
            "BOR": total.__or__,
            "BXOR": total.__xor__,
        }[op](part)
    return (total / len(parts)).to(total.dtype) if op == "AVG" else total
