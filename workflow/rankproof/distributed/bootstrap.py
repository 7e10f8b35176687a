"""Ranks finding each other through torch's store, and making communicators of the host kernels."""

import json
import os
import socket
import time
from collections.abc import Sequence
from pathlib import Path
from typing import Any

import torch

from rankproof.distributed.options import Options
from rankproof.native.kernels import KernelComm, KernelLibrary, KernelTimeoutError, make_call
from rankproof.toolchain.build import build

_BOOT_ID = Path("/proc/sys/kernel/random/boot_id")
_PAIR_STAGING_BYTES = 1 << 20  # small, since a rank may talk to every other
_FIRST_PAUSE_S, _LONGEST_PAUSE_S = 0.0002, 0.02


class Meeting:
    """An all-gather of bytes among some ranks of a group."""

    def __init__(self, store: Any, name: str, members: Sequence[int], rank: int, timeout_s: float) -> None:
        self._store, self._name, self._members, self._rank, self._timeout_s = store, name, members, rank, timeout_s
        self._round = 0

    def __call__(self, data: bytes) -> list[bytes]:
        self._round += 1
        keys = {peer: f"{self._name}/{self._round}/{peer}" for peer in self._members}
        self._store.set(keys[self._rank], data)
        deadline, pause = time.monotonic() + self._timeout_s, _FIRST_PAUSE_S
        # Not store.wait: it would hold the store against this rank's other threads, which peers may be waiting for.
        while not self._store.check(list(keys.values())):
            if time.monotonic() > deadline:
                late = [peer for peer, key in keys.items() if not self._store.check([key])]
                raise KernelTimeoutError(f"timed out after {self._timeout_s:g} s waiting for ranks {late} of the group")
            time.sleep(pause)
            pause = min(2 * pause, _LONGEST_PAUSE_S)
        return list(self._store.multi_get(list(keys.values())))


class Node:
    """The ranks of a group, once they are known to share a machine."""

    def __init__(self, store: Any, rank: int, size: int, timeout_s: float, options: Options) -> None:
        self.rank, self.size, self.timeout_s = rank, size, timeout_s
        self._store, self._options = store, options
        # torchrun's store outlives a group, and the next group of the same name must not read this one's keys.
        attempt = os.environ.get("TORCHELASTIC_RESTART_COUNT", "0")
        self._prefix = f"{attempt}/{store.add(f'{attempt}/joined/{rank}', 1)}"
        own = [socket.gethostname(), _BOOT_ID.read_text(), list(os.sched_getaffinity(0))]
        ranks = [json.loads(data) for data in self._meeting("node", range(size))(json.dumps(own).encode())]
        machines = sorted({(host, boot) for host, boot, _ in ranks})
        if len(machines) > 1:
            raise RuntimeError(
                f"the rankproof backend works through shared memory, so on one node only, but this group spans "
                f"{len(machines)} ({', '.join(host for host, _ in machines)}); use gloo across nodes"
            )
        cores = {core for *_, allowed in ranks for core in allowed}
        neighbours = max(size, int(os.environ.get("LOCAL_WORLD_SIZE", size)))
        self._threads = min(len(cores) // neighbours, torch.get_num_threads())
        self.library = KernelLibrary(options.library or build("host"))

    def connect_all(self) -> KernelComm:
        return self._connect("all", range(self.size), self._threads, self._options.staging_bytes)

    def connect_pair(self, sender: int, receiver: int) -> KernelComm:
        """The sender is its rank 0. It serves a background thread, which has no core of its own to spin on."""
        staging_bytes = min(self._options.staging_bytes or _PAIR_STAGING_BYTES, _PAIR_STAGING_BYTES)
        return self._connect(f"{sender}-{receiver}", (sender, receiver), 0, staging_bytes)

    def _meeting(self, name: str, members: Sequence[int]) -> Meeting:
        return Meeting(self._store, f"{self._prefix}/{name}", members, self.rank, self.timeout_s)

    def _connect(self, name: str, members: Sequence[int], threads: int, staging_bytes: int) -> KernelComm:
        comm = KernelComm(
            self.library,
            members.index(self.rank),
            len(members),
            self._meeting(name, members),
            timeout_s=self.timeout_s,
            threads=threads,
            staging_bytes=staging_bytes,
        )
        # The store may live in rank 0, which must not get to leave while a peer still reads it.
        comm.run(make_call("barrier"))
        return comm
