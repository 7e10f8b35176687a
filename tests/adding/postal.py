"""A backend that mails each shard over the world's side channel. The recipe's test puts it in backends/."""

from functools import partial

from rankproof.backends.base import Backend, Communicator, Operation, host_memory
from rankproof.model.dtypes import ITEMSIZE


class PostalCommunicator(Communicator):
    def __init__(self, group):
        self._group = group

    def allocate(self, case, size_bytes):
        return host_memory(size_bytes)

    def bind(self, binding):
        def all_gather():
            shard = binding.memory.read(binding.send_offset, binding.layout.send_count * ITEMSIZE[binding.case.dtype])
            binding.memory.write(binding.recv_offset, b"".join(self._group.exchange(shard)))

        return Operation(all_gather, barrier=partial(self._group.exchange, None))


class PostalBackend(Backend):
    def connect(self, members, group):
        return PostalCommunicator(group) if group else None

    def describe(self):
        return {"library": "postal 1.0", "path": __file__}
