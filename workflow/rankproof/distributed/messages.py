"""Sends and receives of the "rankproof" backend.

The kernels' send_recv blocks, while torch's may be started in any order and overlap with collectives. So each
direction between two ranks has a communicator and a thread of its own, made when first used.
"""

import ctypes
import threading
from collections import defaultdict, deque
from collections.abc import Callable
from functools import partial
from queue import SimpleQueue
from typing import TypeVar

import torch
from torch import Tensor

from rankproof.distributed.bootstrap import Node
from rankproof.distributed.flat import as_bytes, flat_input, flat_output, write_back
from rankproof.distributed.work import HostWork
from rankproof.native.kernels import KernelComm, KernelTimeoutError, make_call

T = TypeVar("T")
_Header = ctypes.c_int64 * 2  # the tag, and the length in bytes


class Channel:
    """Messages from one rank to another. Either end does its jobs in order."""

    def __init__(self, node: Node, sender: int, receiver: int) -> None:
        self._node, self._sender, self._receiver = node, sender, receiver
        self._comm: KernelComm | None = None
        self._failure: Exception | None = None
        self._jobs: SimpleQueue[Callable[[], object] | None] = SimpleQueue()
        # A daemon, so that a receive that nobody answers does not keep a failing program alive.
        threading.Thread(target=self._serve, name=f"rankproof {sender} to {receiver}", daemon=True).start()

    def close(self) -> None:
        self._jobs.put(None)

    def _serve(self) -> None:
        while job := self._jobs.get():
            job()
            del job  # It holds a tensor.
        if self._comm:
            self._comm.close()

    def _move(self, address: int, length: int) -> None:
        if self._failure:
            raise self._failure
        try:
            # Not a cached_property: in Python 3.11 all instances share its lock, and connecting waits for a peer.
            self._comm = self._comm or self._node.connect_pair(self._sender, self._receiver)
            if self._node.rank == self._sender:
                self._comm.run(make_call("send_recv", send=address, count=length, send_to=1))
            else:
                self._comm.run(make_call("send_recv", recv=address, count=length, recv_from=0))
        except RuntimeError as error:
            self._failure = type(error)(f"message from rank {self._sender} to rank {self._receiver}: {error}")
            raise self._failure from None


class Outbox(Channel):
    def send(self, tensor: Tensor, tag: int) -> HostWork:
        work = HostWork([tensor])
        self._jobs.put(partial(work.settle, partial(self._write, flat_input(tensor), tag)))
        return work

    def _write(self, flat: Tensor, tag: int) -> None:
        header = _Header(tag, flat.nbytes)
        self._move(ctypes.addressof(header), ctypes.sizeof(header))
        self._move(flat.data_ptr(), flat.nbytes)


class Inbox(Channel):
    """Matches messages to receives by tag, and keeps those that come before their receive."""

    def __init__(self, node: Node, sender: int, receiver: int) -> None:
        self._lock = threading.Lock()
        self._waiting: defaultdict[int, deque[HostWork]] = defaultdict(deque)
        self._early: defaultdict[int, deque[Tensor]] = defaultdict(deque)
        super().__init__(node, sender, receiver)

    def receive(self, tensor: Tensor, tag: int) -> HostWork:
        work = HostWork([tensor])
        with self._lock:
            message = _take(self._early, tag)
            if message is None:
                self._waiting[tag].append(work)
        if message is None:
            self._jobs.put(partial(self._read_until, work))
        else:
            self._unpack(message, work)
        return work

    def deliver(self, message: Tensor, tag: int) -> None:
        with self._lock:
            work = _take(self._waiting, tag)
            if work is None:
                self._early[tag].append(message)
        if work is not None:
            self._unpack(message, work)

    def _read_until(self, work: HostWork) -> None:
        try:
            while not work.is_completed():
                self._read(work)
        except Exception as error:
            with self._lock:
                waiting, self._waiting = self._waiting, defaultdict(deque)
            for queue in waiting.values():
                for stranded in queue:
                    stranded.outcome.set_exception(error)

    def _read(self, awaited: HostWork) -> None:
        header = _Header()
        self._move(ctypes.addressof(header), ctypes.sizeof(header))
        tag, length = header
        with self._lock:
            queue = self._waiting.get(tag)
            work = queue.popleft() if queue and queue[0].result()[0].nbytes == length else None
            if not queue:
                self._waiting.pop(tag, None)
        if work is None:
            message = torch.empty(length, dtype=torch.uint8)
            self._move(message.data_ptr(), length)
            self.deliver(message, tag)
        else:
            work.settle(partial(self._fill, work.result()[0], lambda room: self._move(room.data_ptr(), length)))

    def _unpack(self, message: Tensor, work: HostWork) -> None:
        def copy(room: Tensor) -> None:
            if room.nbytes != message.nbytes:
                raise ValueError(f"rank {self._sender} sent {message.nbytes} bytes, but the tensor holds {room.nbytes}")
            room.copy_(message)

        work.settle(partial(self._fill, work.result()[0], copy))

    @staticmethod
    def _fill(tensor: Tensor, write: Callable[[Tensor], object]) -> None:
        room = as_bytes(flat_output(tensor))
        write(room)
        write_back([tensor], [room])


class Loopback(Inbox):
    """A rank's messages to itself."""

    def send(self, tensor: Tensor, tag: int) -> HostWork:
        work = HostWork([tensor])
        work.settle(partial(self.deliver, as_bytes(flat_input(tensor)).clone(), tag))
        return work

    def _read(self, awaited: HostWork) -> None:
        try:
            awaited.outcome.exception(self._node.timeout_s)
        except TimeoutError:
            raise KernelTimeoutError(f"rank {self._sender} timed out waiting for a message from itself") from None


class Messages:
    def __init__(self, node: Node) -> None:
        self._node = node
        self._lock = threading.Lock()
        self._channels: dict[tuple[int, int], Channel] = {}

    def send(self, tensor: Tensor, peer: int, tag: int) -> HostWork:
        channel = self._channel(self._node.rank, peer, Outbox)
        assert isinstance(channel, Outbox | Loopback)
        return channel.send(tensor, tag)

    def receive(self, tensor: Tensor, peer: int, tag: int) -> HostWork:
        channel = self._channel(peer, self._node.rank, Inbox)
        assert isinstance(channel, Inbox)
        return channel.receive(tensor, tag)

    def close(self) -> None:
        for channel in self._channels.values():
            channel.close()

    def _channel(self, sender: int, receiver: int, kind: type[Channel]) -> Channel:
        with self._lock:
            if (sender, receiver) not in self._channels:
                self._channels[sender, receiver] = (Loopback if sender == receiver else kind)(
                    self._node, sender, receiver
                )
            return self._channels[sender, receiver]


def _take(queues: defaultdict[int, deque[T]], tag: int) -> T | None:
    """The oldest of a tag. An emptied queue goes, since a program may use a new tag for every message."""
    if tag not in queues:
        return None
    item = queues[tag].popleft()
    if not queues[tag]:
        del queues[tag]
    return item
