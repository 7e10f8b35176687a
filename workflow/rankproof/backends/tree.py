"""A side channel whose cost per rank grows only with the logarithm of the rank count."""

import operator
import pickle
from abc import ABC, abstractmethod
from collections.abc import Callable, Sequence
from typing import Any

from rankproof.backends.base import Value, World


class Link(ABC):
    """Messages between two ranks of the launch, in the order they were sent."""

    @abstractmethod
    def send(self, message: bytes, peer: int) -> None: ...

    @abstractmethod
    def receive(self, peer: int) -> bytes: ...


class TreeWorld(World):
    """Values go up a binomial tree and the result comes down. It makes no collective call, as those are under test."""

    def __init__(self, link: Link, members: Sequence[int], rank: int) -> None:
        self.rank, self.size, self._link, self._members = rank, len(members), link, members
        below = rank & -rank or self.size  # the ranks from this one on that its subtree spans
        self._parent = members[rank - below] if rank else None
        distances = (1 << bit for bit in range((below - 1).bit_length()))
        self._children = [members[rank + distance] for distance in distances if rank + distance < self.size]

    def merge(self, value: Value, join: Callable[[Value, Value], Value]) -> Value:
        for child in self._children:
            value = join(value, pickle.loads(self._link.receive(child)))
        message = pickle.dumps(value)
        if self._parent is not None:
            self._link.send(message, self._parent)
            message = self._link.receive(self._parent)
        for child in reversed(self._children):
            self._link.send(message, child)
        merged: Value = pickle.loads(message)
        return merged

    def exchange(self, value: Any) -> list[Any]:
        return self.merge([value], operator.add)

    def subgroup(self, members: Sequence[int]) -> World | None:
        if self.rank not in members:
            return None
        return TreeWorld(self._link, [self._members[member] for member in members], members.index(self.rank))
