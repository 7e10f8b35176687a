"""TransE (Bordes et al., 2013) and its loss."""

import torch
from torch import Tensor, nn
from torch.nn import functional

from rankproof.training import settings
from rankproof.training.sampling import Batch


class TransE(nn.Module):
    """A triple is the more likely the shorter head + relation - tail is."""

    def __init__(
        self, ent_tol: int, rel_tol: int, dim: int = settings.DIM, p_norm: int = settings.P_NORM, norm_flag: bool = True
    ) -> None:
        super().__init__()
        self.p_norm = settings.whole("p_norm", p_norm)
        self.norm_flag = bool(norm_flag)
        self.entities = _table(settings.whole("ent_tol", ent_tol), settings.whole("dim", dim))
        self.relations = _table(settings.whole("rel_tol", rel_tol), dim)

    def _identity(self) -> dict[str, object]:
        return {"p_norm": self.p_norm, "norm_flag": self.norm_flag}

    def forward(self, heads: Tensor, relations: Tensor, tails: Tensor) -> Tensor:
        """The distance of each triple. `heads` and `tails` have one shape, to which `relations` broadcasts."""
        head, tail = self._look_up(self.entities, torch.stack([heads, tails]))
        gap = head - tail + self._look_up(self.relations, relations)
        norms: Tensor = gap.abs().sum(-1) if self.p_norm == 1 else torch.linalg.vector_norm(gap, self.p_norm, -1)
        return norms

    def tail_distances(self, heads: Tensor, relations: Tensor) -> Tensor:
        """A row for each query, and a column for each entity as its tail."""
        return self._to_all(self._look_up(self.entities, heads) + self._look_up(self.relations, relations))

    def head_distances(self, tails: Tensor, relations: Tensor) -> Tensor:
        """A row for each query, and a column for each entity as its head."""
        return self._to_all(self._look_up(self.entities, tails) - self._look_up(self.relations, relations))

    def regularization(self, heads: Tensor, relations: Tensor, tails: Tensor) -> Tensor:
        """The mean square of the stored vectors that the triples use."""
        used = (self.entities, heads), (self.relations, relations), (self.entities, tails)
        return torch.stack([_rows(table, ids).square().mean() for table, ids in used]).mean()

    def _look_up(self, table: Tensor, ids: Tensor) -> Tensor:
        if ids.numel() > len(table):  # scale whichever is smaller
            return _rows(self._scaled(table), ids)
        return self._scaled(_rows(table, ids))

    def _scaled(self, vectors: Tensor) -> Tensor:
        if not self.norm_flag:
            return vectors
        # functional.normalize, with a gradient that takes a third of the time
        return vectors * (vectors * vectors).sum(-1, keepdim=True).clamp_min(1e-24).rsqrt()

    def _to_all(self, points: Tensor) -> Tensor:
        # The shortcut through a matrix product rounds enough to make and break ties.
        return torch.cdist(points, self._scaled(self.entities), self.p_norm, "donot_use_mm_for_euclid_dist")


class MarginLoss(nn.Module):
    """The mean, over pairs of a triple and one of its negatives, of how far short of `margin` the triple's lead is."""

    def __init__(self, model: TransE, margin: float = settings.MARGIN, regul_rate: float = 0.0) -> None:
        super().__init__()
        self.model = model
        self.margin = settings.not_negative("margin", margin)
        self.regul_rate = settings.not_negative("regul_rate", regul_rate)

    def _identity(self) -> dict[str, object]:
        return {"margin": self.margin, "regul_rate": self.regul_rate}

    def forward(self, batch: Batch) -> Tensor:
        distances = self.model(*batch)
        true, false = distances.split([1, distances.shape[1] - 1], dim=1)
        loss = torch.relu(true + self.margin - false).mean()
        return loss + self.regul_rate * self.model.regularization(*batch) if self.regul_rate else loss


def _rows(table: Tensor, ids: Tensor) -> Tensor:
    """The gradient of index_select is the faster, but on a device only that of embedding is reproducible."""
    if table.is_cpu:
        return table.index_select(0, ids.flatten()).view(*ids.shape, table.shape[1])
    return functional.embedding(ids, table)


def _table(rows: int, dim: int) -> nn.Parameter:
    return nn.Parameter(nn.init.xavier_uniform_(torch.empty(rows, dim)))
