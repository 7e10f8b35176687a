"""A backend that mails each shard over the world's side channel. The recipe's test puts it in backends/."""

from functools import partial

from rankproof.backends.base import Backend, BoundCall, Communicator


class PostalCommunicator(Communicator):
    def __init__(self, group):
        self._group = group

    def bind(self, binding):
        (send, recv), (case, layout, *_) = binding.packed_offsets(), binding.operation

        def all_gather():
            shard = binding.memory.read(send, layout.send_count * case.itemsize)
            binding.memory.write(recv, b"".join(self._group.exchange(shard)))

        return BoundCall([all_gather], barrier=partial(self._group.exchange, None))


class PostalBackend(Backend):
    def connect(self, members, group):
        return PostalCommunicator(group) if group else None

    def describe(self):
        return {"library": "postal 1.0", "path": __file__}
