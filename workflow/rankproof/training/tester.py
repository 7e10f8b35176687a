"""Filtered link prediction: how high the true head and the true tail of each triple rank among all entities."""

from collections.abc import Iterable
from functools import cached_property

import numpy as np
import torch
import torch.distributed as dist
from torch import Tensor

from rankproof import distributed as collectives
from rankproof.training import settings
from rankproof.training.graph import HEAD, RELATION, SPLITS, TAIL, Answers, Graph
from rankproof.training.transe import TransE

_CELLS = 1 << 22  # distances held at a time, whatever the size of the graph


class Tester:
    """Other true answers, from any split, are no rivals. A tie counts half, and a NaN counts against the model."""

    __test__ = False  # for pytest, in the suites of those who import this

    def __init__(self, model: TransE, graph: Graph, metrics: Iterable[str] = settings.METRICS) -> None:
        self.model = model
        self.graph = graph
        self.metrics = [settings.metric_name(name) for name in ([metrics] if isinstance(metrics, str) else metrics)]
        known = np.concatenate([getattr(graph, split) for split in SPLITS])
        self._answers = {side: Answers(graph, known, side) for side in (HEAD, TAIL)}

    def run_link_prediction(self, split: str = "test", *, distributed: bool = False) -> dict[str, float]:
        """With `distributed`, every rank calls this, ranks a part of the triples and gets the whole result."""
        triples = getattr(self.graph, settings.one_of("split", split, SPLITS))
        if not len(triples):
            raise settings.SettingError(f"the graph has no {split} triples to rank")
        if distributed:
            doubled = torch.cat(self._join(self._rank(np.array_split(triples, dist.get_world_size())[dist.get_rank()])))
        else:
            doubled = self._rank(triples)
        places = doubled.cpu().numpy() / 2
        return {name: _measure(name, places[:, :, int(name.endswith("_type"))]) for name in self.metrics}

    def _join(self, own: Tensor) -> list[Tensor]:
        return collectives.all_gather_unknown(own)

    @torch.no_grad()
    def _rank(self, triples: np.ndarray) -> Tensor:
        """Twice each place, which is a whole number: by triple, hidden side, and whether types are constrained."""
        doubled = torch.zeros(len(triples), 2, 2, dtype=torch.int32, device=next(self.model.parameters()).device)
        rows = max(1, _CELLS // len(self.graph.entities))
        was_training = self.model.training
        self.model.eval()
        try:
            for start in range(0, len(triples), rows):
                for column, side in enumerate((HEAD, TAIL)):
                    self._rank_side(triples[start : start + rows], side, doubled[start : start + rows, column])
        finally:
            self.model.train(was_training)
        return doubled

    def _rank_side(self, triples: np.ndarray, hidden: int, doubled: Tensor) -> None:
        ids = torch.tensor(triples, device=doubled.device)
        measure = self.model.head_distances if hidden == HEAD else self.model.tail_distances
        distances = measure(ids[:, HEAD + TAIL - hidden], ids[:, RELATION])
        true = distances.gather(1, ids[:, [hidden]])
        # 2 for a rival that is ahead and 1 for a tie; written as denials, so that a NaN is ahead
        cost = (~(distances > true)).to(torch.uint8) + ~(distances >= true)
        rows, answers = (torch.from_numpy(array).to(ids.device) for array in self._answers[hidden].pairs(triples))
        cost[rows, answers] = 0
        doubled[:, 0] = 2 + cost.sum(1, dtype=torch.int32)
        if any(name.endswith("_type") for name in self.metrics):
            allowed = torch.from_numpy(self._allowed[hidden][triples[:, RELATION]]).to(ids.device)
            doubled[:, 1] = 2 + (cost * allowed).sum(1, dtype=torch.int32)

    @cached_property
    def _allowed(self) -> dict[int, np.ndarray]:
        """By side, relation and entity. Drawn from the training triples alone, so that no test answer leaks in."""
        graph, masks = self.graph, {}
        given = graph.type_constraints or (graph.train[:, [RELATION, HEAD]], graph.train[:, [RELATION, TAIL]])
        for side, pairs in zip((HEAD, TAIL), given, strict=True):
            masks[side] = np.zeros((len(graph.relations), len(graph.entities)), bool)
            masks[side][pairs[:, 0], pairs[:, 1]] = True
            masks[side][~masks[side].any(axis=1)] = True  # else a relation with no known types would have no rivals
        return masks


def _measure(metric: str, places: np.ndarray) -> float:
    kind, _, cutoff = metric.removesuffix("_type").partition("@")
    if cutoff:
        return float(np.mean(places <= int(cutoff)))
    return float(np.mean(places if kind == "mr" else 1 / places))
