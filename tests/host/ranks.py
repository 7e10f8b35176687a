"""Ranks of the host kernels as threads of the test process."""

import ctypes
import threading
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing
from functools import cache
from pathlib import Path

import numpy as np
import pytest

from rankproof.native.kernels import KernelComm, KernelLibrary
from rankproof.toolchain.build import build

_FLAGS = Path("/proc/cpuinfo").read_text().split()
VECTOR_UNITS = {"portable": True, "avx2": "avx2" in _FLAGS, "avx512": "avx512bw" in _FLAGS}  # and whether it is here


def require_vector_unit(name):
    if not VECTOR_UNITS[name]:
        pytest.skip(f"this processor has no {name}")


@cache
def library():
    return KernelLibrary(build("host"))


def on_ranks(size, body, timeout_s=60, **options):
    """Call `body(comm)` on each rank, and return what each returned or raised."""
    table, meeting, kernels = [b""] * size, threading.Barrier(size, timeout=120), library()

    def rank_main(rank):
        def all_gather(data):
            table[rank] = data
            meeting.wait()
            gathered = list(table)
            meeting.wait()
            return gathered

        with closing(KernelComm(kernels, rank, size, all_gather, timeout_s=timeout_s, threads=0, **options)) as comm:
            return body(comm)

    with ThreadPoolExecutor(size) as pool:
        ranks = [pool.submit(rank_main, rank) for rank in range(size)]
        return [rank.exception() or rank.result() for rank in ranks]


def registered_bytes(comm, count):
    return np.frombuffer((ctypes.c_uint8 * count).from_address(comm.allocate(count)), np.uint8)
