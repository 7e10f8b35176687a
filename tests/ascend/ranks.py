"""An all_gather on the simulation, checked against NumPy."""

import numpy as np

from rankproof.native.kernels import make_call

A2, A3, A5 = "Ascend910B1", "Ascend910_9392", "Ascend950PR_9599"
ALGORITHMS = ("put", "get", "ring")
MARGIN = 67  # odd, so that no buffer is aligned


def wrong_bytes(comm, algorithm, shard_bytes, *, in_place=False):
    """How many bytes of the allocation, margins included, are not as they should be after the call."""
    size_bytes = 3 * MARGIN + shard_bytes * (comm.size if in_place else comm.size + 1)
    shards = [np.random.default_rng(rank).bytes(shard_bytes) for rank in range(comm.size)]
    recv = MARGIN
    send = recv + comm.rank * shard_bytes if in_place else recv + comm.size * shard_bytes + MARGIN
    before = np.full(size_bytes, 0xA0 + comm.rank, np.uint8)
    before[send : send + shard_bytes] = np.frombuffer(shards[comm.rank], np.uint8)
    expected, after = before.copy(), np.empty_like(before)
    expected[recv : recv + comm.size * shard_bytes] = np.frombuffer(b"".join(shards), np.uint8)

    address = comm.allocate(size_bytes)
    comm.copy_in(address, before.ctypes.data, size_bytes)
    comm.run(all_gather(address + send, address + recv, shard_bytes, algorithm=algorithm, in_place=in_place))
    comm.copy_out(after.ctypes.data, address, size_bytes)
    comm.free(address)
    return np.count_nonzero(after != expected)


def all_gather(send, recv, count, **options):
    return make_call("all_gather", send, recv, count, **{"registered": True} | options)
