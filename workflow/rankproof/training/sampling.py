"""Batches of triples with their negatives: the same ones, however many ranks share them."""

from collections.abc import Iterator
from typing import NamedTuple

import numpy as np
import torch

from rankproof.training import settings
from rankproof.training.graph import HEAD, RELATION, TAIL, Answers, Graph

_BLOCK = 1 << 18  # negatives drawn at a time: enough to spread NumPy's overhead, few enough to stay in cache


class Batch(NamedTuple):
    """A row for each triple. Column 0 is the triple itself, and the others are its negatives."""

    heads: torch.Tensor
    relations: torch.Tensor  # one column, since a negative keeps its triple's relation
    tails: torch.Tensor


class _Substitutes:
    """Entities that can stand on one side of a training triple without making another.

    The n-th such entity is found by one search, so nothing is ever redrawn, however few of them there are.
    """

    def __init__(self, graph: Graph, side: int) -> None:
        answers = Answers(graph, graph.train, side)
        entities = len(graph.entities)
        groups = answers.groups_of(graph.train)
        self.counts = entities - answers.counts[groups]
        self._starts = answers.starts[groups]
        self._floors = groups * (entities + 1)
        free_below = answers.entity - (np.arange(len(answers.entity)) - answers.starts[answers.group])
        self._ladder = answers.group * (entities + 1) + free_below

    def pick(self, rows: np.ndarray, draws: np.ndarray) -> np.ndarray:
        nth = (draws * self.counts[rows]).astype(np.int64)
        picked: np.ndarray = nth + np.searchsorted(self._ladder, self._floors[rows] + nth, "right") - self._starts[rows]
        return picked


class TripleLoader:
    """A graph's training triples, shuffled anew each epoch. The last batch may be short: nothing is dropped."""

    def __init__(
        self,
        graph: Graph,
        batch_size: int = settings.BATCH_SIZE,
        neg_ent: int = settings.NEG_ENT,
        sampling: str = "uniform",
        seed: int = 0,
    ) -> None:
        self.graph = graph
        self.batch_size = settings.whole("batch_size", batch_size)
        self.neg_ent = settings.whole("neg_ent", neg_ent)
        self.sampling = settings.one_of("sampling", sampling, settings.SAMPLINGS)
        self.seed = settings.whole("seed", seed, least=0)
        self._next_epoch = 1
        self._heads, self._tails = _Substitutes(graph, HEAD), _Substitutes(graph, TAIL)
        self._head_odds = self._odds_of_swapping_head()

    def __len__(self) -> int:
        return -(-len(self.graph.train) // self.batch_size)

    def __iter__(self) -> Iterator[Batch]:
        self._next_epoch += 1
        return (batch for batch, _ in self.shares(self._next_epoch - 1))

    def shares(self, epoch: int, rank: int = 0, ranks: int = 1) -> Iterator[tuple[Batch, float]]:
        """One rank's part of each batch of an epoch, and the fraction of the batch that it is.

        Where a batch has no triple left for a rank, it gets a stand-in with a fraction of 0, so that it keeps in step.
        """
        random = np.random.default_rng([self.seed, epoch])
        order = random.permutation(len(self.graph.train))
        block = self.batch_size * max(1, _BLOCK // (self.batch_size * self.neg_ent))
        for rows in np.split(order, range(block, len(order), block)):
            draws = random.random((len(rows), 2, self.neg_ent))
            batches = np.split(np.arange(len(rows)), range(self.batch_size, len(rows), self.batch_size))
            parts = [np.array_split(batch, ranks)[rank] for batch in batches]
            fractions = [len(part) / len(batch) for part, batch in zip(parts, batches, strict=True)]
            parts = [part if len(part) else batches[0][:1] for part in parts]
            own = np.concatenate(parts)
            sizes = [len(part) for part in parts]
            columns = [torch.from_numpy(ids).split(sizes) for ids in self._corrupt(rows[own], draws[own])]
            yield from zip(map(Batch, *columns), fractions, strict=True)

    def _identity(self) -> dict[str, object]:
        drawn = {"batch_size": self.batch_size, "neg_ent": self.neg_ent, "sampling": self.sampling}
        return drawn | {"loader_seed": self.seed, "graph": self.graph.content_hash}

    def _corrupt(self, rows: np.ndarray, draws: np.ndarray) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
        triples = self.graph.train[rows]
        heads, tails = (np.repeat(triples[:, [side]], 1 + self.neg_ent, axis=1) for side in (HEAD, TAIL))
        swap_head = draws[:, 0] < self._head_odds[rows, None]
        for ids, substitutes, chosen in ((heads, self._heads, swap_head), (tails, self._tails, ~swap_head)):
            row, column = np.nonzero(chosen)
            ids[row, column + 1] = substitutes.pick(rows[row], draws[row, 1, column])
        return heads, triples[:, [RELATION]], tails

    def _odds_of_swapping_head(self) -> np.ndarray:
        train = self.graph.train
        odds = np.full(len(train), 0.5)
        if self.sampling == "bernoulli":
            # tph / (tph + hpt), with the relation's count of triples cancelled out
            heads, tails = (
                np.bincount(np.unique(train[:, [RELATION, side]], axis=0)[:, 0])[train[:, RELATION]]
                for side in (HEAD, TAIL)
            )
            odds = tails / (heads + tails)
        no_head, no_tail = self._heads.counts == 0, self._tails.counts == 0
        if (no_head & no_tail).any():
            head, relation, tail = train[np.argmax(no_head & no_tail)]
            names = self.graph.entities[head], self.graph.relations[relation], self.graph.entities[tail]
            raise settings.SettingError(f"{names} has no negative: any other head or tail makes a training triple")
        return np.select([no_head, no_tail], [0.0, 1.0], odds)
