"""A knowledge graph in memory, and a generated one for when there is no data."""

import hashlib
import itertools
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from rankproof.model.common.errors import UsageError

# The columns of an array of triples.
HEAD, RELATION, TAIL = 0, 1, 2
SPLITS = ("train", "valid", "test")

_HELD_OUT = 20  # one triple in so many goes to each of valid and test


@dataclass(frozen=True, eq=False)
class Graph:
    """Each split is an int64 array with a row of head, relation and tail ids for each triple."""

    entities: Sequence[str]
    relations: Sequence[str]
    train: np.ndarray
    valid: np.ndarray
    test: np.ndarray
    # Rows of (relation, entity): the heads, then the tails, that relations allow. None takes them from `train`.
    type_constraints: tuple[np.ndarray, np.ndarray] | None = None

    @cached_property
    def content_hash(self) -> str:
        """Of all that training and ranking depend on; names and the files' spelling are no part of it."""
        arrays = [self.train, self.valid, self.test, *(self.type_constraints or ())]
        digest = hashlib.sha256(repr([len(self.entities), len(self.relations), *map(len, arrays)]).encode())
        for array in arrays:
            digest.update(array.astype("<i8").tobytes())
        return digest.hexdigest()[:12]


class Answers:
    """For each query (a triple with one side hidden), the entities that complete it, in ascending order."""

    def __init__(self, graph: Graph, triples: np.ndarray, hidden: int) -> None:
        self._shown = HEAD + TAIL - hidden
        self._entities = len(graph.entities)
        keys, groups = np.unique(self._key(triples), return_inverse=True)
        self._keys = keys
        self.group, self.entity = np.divmod(np.unique(groups * self._entities + triples[:, hidden]), self._entities)
        self.counts = np.bincount(self.group)
        self.starts = np.cumsum(self.counts) - self.counts

    def groups_of(self, triples: np.ndarray) -> np.ndarray:
        """The triples must be among those that this was built from."""
        return np.searchsorted(self._keys, self._key(triples))

    def pairs(self, triples: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """Every (row of `triples`, answer to its query)."""
        groups = self.groups_of(triples)
        counts = self.counts[groups]
        rows = np.repeat(np.arange(len(triples)), counts)
        shifts = self.starts[groups] - (np.cumsum(counts) - counts)
        return rows, self.entity[np.arange(len(rows)) + shifts[rows]]

    def _key(self, triples: np.ndarray) -> np.ndarray:
        keys: np.ndarray = triples[:, RELATION] * self._entities + triples[:, self._shown]
        return keys


def split_triples(triples: np.ndarray, source: object) -> list[np.ndarray]:
    """Train, valid and test, as 90%, 5% and 5% of the distinct triples, whatever order they came in."""
    distinct = np.unique(triples, axis=0)
    held = len(distinct) // _HELD_OUT
    if not held:
        raise UsageError(f"{source} has {len(distinct)} distinct triples; splitting it takes {_HELD_OUT} or more")
    # RandomState's stream, unlike Generator's, is the same in every NumPy release.
    return np.split(np.random.RandomState(0).permutation(distinct), [-2 * held, -held])


def generate_graph() -> Graph:
    """The points of a 6 x 6 x 6 lattice, with a relation for each step to a neighbour: what TransE can learn."""
    points = {point: number for number, point in enumerate(itertools.product(range(6), repeat=3))}
    steps = [step for step in itertools.product((-1, 0, 1), repeat=3) if any(step)]
    triples = [
        (head, relation, tail)
        for (x, y, z), head in points.items()
        for relation, (dx, dy, dz) in enumerate(steps)
        if (tail := points.get((x + dx, y + dy, z + dz))) is not None
    ]
    train, valid, test = split_triples(np.array(triples, np.int64), "the generated graph")
    return Graph([f"point{point}" for point in points], [f"step{step}" for step in steps], train, valid, test)
