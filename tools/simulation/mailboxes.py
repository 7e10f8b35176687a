"""The side channel's tree between threads, with a count of what each rank sends."""

from collections import Counter, defaultdict
from concurrent.futures import ThreadPoolExecutor
from queue import SimpleQueue
from threading import Lock

from rankproof.backends.tree import Link, TreeWorld


class Post:
    def __init__(self):
        self._boxes, self._lock = defaultdict(SimpleQueue), Lock()
        self.messages, self.sent_bytes = Counter(), Counter()

    def box(self, sender, receiver):
        with self._lock:
            return self._boxes[sender, receiver]

    def play(self, ranks, work):
        """What `work(world)` returns on each rank."""
        worlds = [TreeWorld(_Mailbox(self, rank), range(ranks), rank) for rank in range(ranks)]
        with ThreadPoolExecutor(ranks) as pool:
            return list(pool.map(work, worlds))


class _Mailbox(Link):
    def __init__(self, post, rank):
        self._post, self._rank = post, rank

    def send(self, message, peer):
        self._post.messages[self._rank] += 1
        self._post.sent_bytes[self._rank] += len(message)
        self._post.box(self._rank, peer).put(message)

    def receive(self, peer):
        return self._post.box(peer, self._rank).get(timeout=120)
