"""A trainer that keeps, rank by rank, the evidence that the collectives under it did their job."""

import copy
import json
import time
import zlib
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from typing import Any, Protocol

import numpy as np
import torch
import torch.distributed as dist
from torch import Tensor
from torch.nn.parallel import DistributedDataParallel

from rankproof.model.stored.folder import write_text
from rankproof.training.checkpoints import RunFiles
from rankproof.training.graph import Graph
from rankproof.training.sampling import Batch, TripleLoader
from rankproof.training.tester import Tester
from rankproof.training.trackers import finite
from rankproof.training.trainer import Trainer
from rankproof.training.transe import MarginLoss, TransE

EARLY_STEPS = 10  # each of these is held against the one-rank step,
SPOT_CHECK_EPOCHS = 10  # and then the first step of one epoch in so many


class Watcher(Protocol):
    def waiting(self, operation: str) -> None: ...
    def working(self, phase: str) -> None: ...


class Audit:
    """One rank's evidence: an entry for each epoch."""

    def __init__(self, watcher: Watcher, device: torch.device) -> None:
        self.watcher, self.device = watcher, device
        self.epochs: list[dict[str, Any]] = []
        self.meeting_s = 0.0

    @contextmanager
    def meeting(self, operation: str) -> Iterator[None]:
        started = self.clock()
        self.watcher.waiting(operation)
        yield
        self.meeting_s += self.clock() - started
        self.watcher.working("training")

    def clock(self) -> float:
        if self.device.type != "cpu":
            torch.accelerator.synchronize(self.device)
        return time.perf_counter()


class AuditedTester(Tester):
    def __init__(self, model: TransE, graph: Graph, metrics: Iterable[str], audit: Audit) -> None:
        super().__init__(model, graph, metrics)
        self._audit = audit

    def _rank_side(self, triples: np.ndarray, hidden: int, doubled: Tensor) -> None:
        self._audit.watcher.working("ranking")
        super()._rank_side(triples, hidden, doubled)

    def _join(self, own: Tensor) -> list[Tensor]:
        """What each rank received must add up to what all of them sent."""
        entry = self._audit.epochs[-1]
        entry["sent"] += _checksum([own], dist.get_rank())
        with self._audit.meeting("all_gather of the rankings"):
            parts = super()._join(own)
        entry["received"] += sum(_checksum([part], rank) for rank, part in enumerate(parts))
        return parts


class AuditedTrainer(Trainer):
    def __init__(self, model: MarginLoss, loader: TripleLoader, audit: Audit, **arguments: Any) -> None:
        self._audit, self._twin = audit, copy.deepcopy(model).to(audit.device)
        with audit.meeting("broadcast of the first weights"):
            super().__init__(model, loader, device=audit.device, **arguments)
        self._team.meeting = audit.meeting
        if isinstance(self.model, DistributedDataParallel):
            self.model.register_comm_hook(audit, _average)
        self._steps = 0
        self._check: tuple[int, Iterator[tuple[Batch, float]]] | None = None  # of the step about to be taken
        self._checking_s = 0.0

    @property
    def best_merit(self) -> float:
        return self._standing.best_merit

    def _batches(self, epoch: int) -> Iterator[tuple[Any, float]]:
        whole_batches = self.data_loader.shares(epoch)
        for step, (batch, weight) in enumerate(super()._batches(epoch), 1):
            self._audit.watcher.working("training")
            self._steps += 1
            due = self._steps <= EARLY_STEPS or (step == 1 and epoch % SPOT_CHECK_EPOCHS == 0)
            self._check = (step, whole_batches) if due else None
            yield batch, weight

    def train_one_step(self, data: Any, weight: float = 1.0) -> float:
        if self._check is None:
            return self._update(data, weight)
        (step, whole_batches), started = self._check, self._audit.clock()
        reference_loss, reference, scale = self._one_rank_step(next(whole_batches)[0])
        paused = self._audit.clock()
        loss = self._update(data, weight)
        resumed = self._audit.clock()
        error = float((_flat(parameter.grad for parameter in self._parameters) - reference).abs().max())
        self._audit.epochs[-1]["checks"].append(
            {
                "step": step,
                "gradient_error": finite(error / (scale or 1.0)),
                "loss_part": finite(loss * weight / self._team.size),
                "one_rank_loss": finite(reference_loss),
            }
        )
        self._checking_s += paused - started + self._audit.clock() - resumed
        return loss

    def _update(self, data: Any, weight: float) -> float:
        return super().train_one_step(data, weight)

    def _one_rank_step(self, batch: Batch) -> tuple[float, Tensor, float]:
        """The whole batch's loss and gradient at these weights, with no collective, and the scale of its terms.

        It is taken in pieces of the ranks' sizes: a device may round other shapes differently, and a last bit that
        tips the hinge would read as a fault.
        """
        self._twin.load_state_dict(self._bare_model.state_dict())
        loss, gradient = 0.0, torch.zeros_like(_flat(self._twin.parameters()))
        magnitude = gradient.clone()
        for piece in map(Batch, *(column.tensor_split(self._team.size) for column in self._team.to_device(batch))):
            if share := len(piece.heads) / len(batch.heads):
                self._audit.watcher.working("checking")
                part = self._twin(piece) * share
                term = _flat(torch.autograd.grad(part, list(self._twin.parameters())))
                loss += part.item()
                gradient += term
                magnitude += term.abs()
        return loss, gradient, float(magnitude.max())

    def _train_epoch(self) -> None:
        audit = self._audit
        entry: dict[str, Any] = {"checks": [], "sent": 0, "received": 0}
        audit.epochs.append(entry)
        audit.meeting_s = self._checking_s = 0.0
        super()._train_epoch()
        entry["seconds"] = round(self.history[-1]["seconds"] - self._checking_s, 6)
        entry["communicating_s"] = round(audit.meeting_s, 6)
        entry["weights"] = _checksum(self._parameters)

    def _save_periodic(self, files: RunFiles) -> None:
        """A resumed run gives every rank the same weights, which must not wipe out the evidence that they differed."""
        write_text(files.of_rank(self._team.rank), json.dumps(self._audit.epochs))
        self._team.total(0)  # no checkpoint before every rank's evidence is safe
        self._save_progress(files)

    def _resume(self) -> None:
        super()._resume()
        self._steps = 0
        if self._files and self._standing.epoch:
            self._audit.epochs = json.loads(self._files.of_rank(self._team.rank).read_bytes())[: self._standing.epoch]


def _average(audit: Audit, bucket: dist.GradBucket) -> torch.futures.Future[Tensor]:  # type: ignore[name-defined]
    """DDP's own reduction, but waited for, so that it can be timed. TransE has no work to overlap it with."""
    gradients = bucket.buffer().div_(dist.get_world_size())
    with audit.meeting("all_reduce of the gradients"):
        dist.all_reduce(gradients)
    done: torch.futures.Future[Tensor] = torch.futures.Future(devices=[] if gradients.is_cpu else [gradients.device])
    done.set_result(gradients)
    return done


def _flat(tensors: Iterable[Any]) -> Tensor:
    return torch.cat([tensor.detach().flatten() for tensor in tensors])


def _checksum(tensors: Iterable[Tensor], start: int = 0) -> int:
    return zlib.crc32(_flat(tensors).cpu().numpy().tobytes(), start)
