"""The training loop."""

import math
import os
import random
import time
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

import numpy as np
import torch
from torch import nn
from torch.utils._pytree import tree_map_only

from rankproof.model.common.errors import UsageError
from rankproof.training import settings
from rankproof.training.checkpoints import RunFiles, decode, save_checkpoint
from rankproof.training.sampling import TripleLoader
from rankproof.training.settings import SettingError
from rankproof.training.team import Team
from rankproof.training.tester import Tester
from rankproof.training.trackers import Record, Trackers
from rankproof.training.transe import MarginLoss, TransE

_SPLIT_OF = {"link_valid": "valid", "link_test": "test"}


@dataclass
class _Standing:
    """How far a run has come. The fields are keys of the checkpoint format."""

    epoch: int = 0
    best_epoch: int = 0
    best_merit: float = -math.inf
    best_model: dict[str, Any] | None = None
    misses: int = 0  # validations in a row without gain
    history: list[Record] = field(default_factory=list)


class Trainer:
    """Trains any module whose forward takes a batch and returns its mean loss. See docs/training.md."""

    def __init__(
        self,
        model: nn.Module,
        data_loader: Iterable[Any],
        epochs: int = settings.EPOCHS,
        lr: float = settings.LR,
        opt_method: str = "Adam",
        use_accelerator: bool | None = None,
        use_gpu: bool = True,
        device: str | torch.device | None = None,
        tester: Any = None,
        test: bool = True,
        valid_interval: int | None = settings.VALID_INTERVAL,
        log_interval: int | None = settings.LOG_INTERVAL,
        save_interval: int | None = settings.SAVE_INTERVAL,
        save_path: str | os.PathLike[str] | None = None,
        use_early_stopping: bool = True,
        metric: str = settings.METRIC,
        patience: int = settings.PATIENCE,
        delta: float = 0.0,
        wandb_logger: Any = None,
        *,
        log_with: str | Iterable[str] | None = None,
        seed: int = 0,
    ) -> None:
        self.epochs = settings.whole("epochs", epochs)
        self.lr = settings.not_negative("lr", lr)
        self.opt_method = settings.one_of("opt_method", opt_method, settings.OPTIMISERS)
        self.valid_interval = settings.whole("valid_interval", valid_interval or 0, least=0)
        self.log_interval = settings.whole("log_interval", log_interval or 0, least=0)
        self.save_interval = settings.whole("save_interval", save_interval or 0, least=0)
        self.metric = settings.metric_name(metric)
        self.patience = settings.whole("patience", patience)
        self.delta = settings.not_negative("delta", delta)
        self.seed = settings.whole("seed", seed, least=0)
        self.tester, self.test, self.use_early_stopping = tester, test, bool(use_early_stopping)
        if wandb_logger is not None and not hasattr(wandb_logger, "log"):
            raise SettingError("wandb_logger needs a log method, as wandb.init()'s run has; or use log_with='wandb'")
        if isinstance(tester, Tester) and self.metric not in tester.metrics:
            tester.metrics.append(self.metric)
        self.wandb_logger = wandb_logger
        self._log_with = settings.tracker_names(log_with)
        self._files = RunFiles(save_path) if save_path else None
        self._trackers: Trackers | None = None
        self._standing = _Standing()

        self._team = Team(use_accelerator, use_gpu, device)
        self._bare_model = model
        self.model = self._team.prepare_model(model)
        self.data_loader = self._team.prepare_loader(data_loader)
        self._start_optimizer()

    @property
    def history(self) -> list[Record]:
        """What went to the metrics file: a record for each epoch, validation and test."""
        return self._standing.history

    def get_model(self) -> nn.Module:
        """The module without DDP's wrapper; for a `MarginLoss`, the model in it."""
        return self._bare_model.model if isinstance(self._bare_model, MarginLoss) else self._bare_model

    def get_device(self) -> torch.device:
        return self._team.device

    def is_local_main_process(self) -> bool:
        return self._team.local_rank == 0

    def run(self) -> dict[str, float]:
        """Train, or go on with a killed run; leave the best weights in the model; return the closing test's metrics."""
        if self._standing.epoch:
            self._standing = _Standing()
            self._start_optimizer()
        self._resume()
        standing = self._standing
        try:
            self._open_trackers()
            while standing.epoch < self.epochs and not (self.use_early_stopping and standing.misses >= self.patience):
                standing.epoch += 1
                self._train_epoch()
                last = standing.epoch == self.epochs
                if self.tester is not None and self.valid_interval and (last or self._is_due(self.valid_interval)):
                    self._validate()
                if self._files and self._is_due(self.save_interval):
                    self._save_periodic(self._files)
            return self._finish()
        finally:
            if self._trackers:
                self._trackers.close()
                self._trackers = None

    def train_one_step(self, data: Any, weight: float = 1.0) -> float:
        """One update; returns the batch's loss. Its gradient counts `weight` times in the mean over ranks."""
        for parameter in self._parameters:
            parameter.grad = None
        loss = self.model(self._team.to_device(data))
        (loss if weight == 1 else loss * weight).backward()
        self.optimizer.step()
        return float(loss.item())

    def print_test(self, sampling_mode: str = "link_test", epoch: int | None = None) -> dict[str, float]:
        """Rank the `link_valid` or `link_test` triples, and print, log and return the metrics. All ranks call this."""
        split = _SPLIT_OF[settings.one_of("sampling_mode", sampling_mode, tuple(_SPLIT_OF))]
        if self.tester is None:
            raise SettingError("print_test needs a Trainer that was given a tester")
        shared = {"distributed": self._team.size > 1} if isinstance(self.tester, Tester) else {}
        metrics = {name: float(value) for name, value in self.tester.run_link_prediction(split, **shared).items()}
        epoch = self._standing.epoch if epoch is None else epoch
        self._record({"epoch": epoch} | {f"{split}/{name}": value for name, value in metrics.items()})
        self._say(f"epoch {epoch}, {split}: " + ", ".join(f"{name} {value:.3f}" for name, value in metrics.items()))
        return metrics

    def _start_optimizer(self) -> None:
        self._parameters = parameters = list(self._bare_model.parameters())
        self.optimizer: torch.optim.Optimizer
        if self.opt_method == "adam":
            fusable = self._team.device.type in ("cpu", "cuda") and all(p.is_floating_point() for p in parameters)
            self.optimizer = torch.optim.Adam(parameters, self.lr, fused=fusable or None)
        elif self.opt_method == "adagrad":
            self.optimizer = torch.optim.Adagrad(parameters, self.lr)
        else:
            self.optimizer = torch.optim.SGD(parameters, self.lr, momentum=0.9)
        third = self.epochs // 3
        self.scheduler = torch.optim.lr_scheduler.MultiStepLR(self.optimizer, [third, 2 * third] if third else [], 0.1)

    def _is_due(self, interval: int) -> bool:
        return interval > 0 and self._standing.epoch % interval == 0

    def _batches(self, epoch: int) -> Iterator[tuple[Any, float]]:
        """Each with its weight. Whatever is random in an epoch follows from its number, so a resumed run repeats it."""
        team, loader = self._team, self.data_loader
        common, own = (
            int(np.random.SeedSequence([self.seed, epoch, n]).generate_state(1)[0]) for n in (0, team.rank + 1)
        )
        for seed_with in (random.seed, np.random.seed, torch.manual_seed):
            seed_with(own)
        if isinstance(loader, TripleLoader):
            return ((batch, share * team.size) for batch, share in loader.shares(epoch, team.rank, team.size))
        for holder in (loader, getattr(loader, "sampler", None)):
            if set_epoch := getattr(holder, "set_epoch", None):
                set_epoch(epoch)
            for name in ("generator", "synchronized_generator"):
                if isinstance(generator := getattr(holder, name, None), torch.Generator):
                    generator.manual_seed(common)
        return ((batch, 1.0) for batch in loader)

    def _train_epoch(self) -> None:
        epoch, started = self._standing.epoch, time.perf_counter()
        self.model.train()
        losses = weights = 0.0
        for batch, weight in self._batches(epoch):
            losses += weight * (self.train_one_step(batch) if weight == 1 else self.train_one_step(batch, weight))
            weights += weight
        losses, weights = self._team.total(losses, weights)
        if not weights:
            raise SettingError(f"data_loader gave no batch in epoch {epoch}; it must start afresh for each epoch")
        loss, seconds = losses / weights, time.perf_counter() - started
        self._record({"epoch": epoch, "loss": loss, "seconds": seconds, "lr": float(self.scheduler.get_last_lr()[0])})
        self.scheduler.step()
        if self._is_due(self.log_interval):
            self._say(f"epoch {epoch}/{self.epochs}: loss {loss:.6f}, {seconds:.3f} seconds/epoch")

    def _validate(self) -> None:
        standing, metrics = self._standing, self.print_test("link_valid")
        if self.metric not in metrics:
            raise SettingError(f"the tester gives {', '.join(metrics)}, but the metric is {self.metric}")
        merit = self._team.from_first(settings.merit(self.metric, metrics[self.metric]))
        if not merit > standing.best_merit + self.delta:
            standing.misses += 1
            return
        standing.best_epoch, standing.best_merit, standing.misses = standing.epoch, merit, 0
        standing.best_model = tree_map_only(
            torch.Tensor, lambda tensor: tensor.to("cpu", copy=True), self.get_model().state_dict()
        )
        self._save_best()

    def _finish(self) -> dict[str, float]:
        standing = self._standing
        if standing.epoch < self.epochs:
            self._say(f"stopped early: no gain in {self.metric} since epoch {standing.best_epoch}")
        if self._files:
            self._save_weights(self._files.final)
        if standing.best_model is not None:
            self.get_model().load_state_dict(standing.best_model)
            self._say(f"keeping the best weights, of epoch {standing.best_epoch}")
        metrics = self.print_test("link_test") if self.test and self.tester is not None else {}
        if self._files and self._team.rank == 0:
            self._files.resume.unlink(missing_ok=True)
        return metrics

    def _identity(self) -> dict[str, Any]:
        """What a run must share with the one whose checkpoint it takes up."""
        names = "epochs", "lr", "opt_method", "valid_interval", "use_early_stopping", "metric", "patience", "delta"
        identity = {name: getattr(self, name) for name in (*names, "seed")}
        identity["shapes"] = [list(parameter.shape) for parameter in self._parameters]
        for part in (self._bare_model, self.get_model(), self.data_loader):
            if isinstance(part, MarginLoss | TransE | TripleLoader):
                identity |= part._identity()
        return identity

    def _save(self, path: Path, state: dict[str, Any]) -> None:
        if self._team.rank == 0:
            save_checkpoint(path, state | {"settings": self._identity()})

    def _save_best(self) -> None:
        if self._files and self._standing.best_model is not None:
            self._save(self._files.best, {"epoch": self._standing.best_epoch, "model": self._standing.best_model})

    def _save_weights(self, path: Path) -> None:
        self._save(path, {"epoch": self._standing.epoch, "model": self.get_model().state_dict()})

    def _save_periodic(self, files: RunFiles) -> None:
        self._save_weights(files.tagged(self._standing.epoch))
        self._save_progress(files)

    def _save_progress(self, files: RunFiles) -> None:
        parts: dict[str, Any] = {"model": self.get_model(), "optimizer": self.optimizer, "scheduler": self.scheduler}
        self._save(files.resume, vars(self._standing) | {name: part.state_dict() for name, part in parts.items()})

    def _resume(self) -> None:
        if not self._files:
            return
        path = self._files.resume
        content = self._team.from_first(path.read_bytes() if self._team.rank == 0 and path.exists() else None)
        if content is None:
            return
        state, now = decode(content, path), self._identity()
        for name, then in state["settings"].items():
            if now.get(name) != then:
                raise UsageError(
                    f"{path} is of an unfinished run whose {name} was {then}, not {now.get(name)}; "
                    "go back to that, choose another save_path, or delete the file to start afresh"
                )
        if self._team.size > 1:
            # DDP lays its buckets out anew after its first step, and the layout decides the order of the sums.
            self.model(self._team.to_device(next(self._batches(1))[0])).backward()
        self.get_model().load_state_dict(state["model"])
        self.optimizer.load_state_dict(state["optimizer"])
        self.scheduler.load_state_dict(state["scheduler"])
        self._standing = _Standing(**{name: state[name] for name in vars(self._standing) if name in state})
        self._save_best()
        self._say(f"resuming after epoch {self._standing.epoch}, from {path}")

    def _open_trackers(self) -> None:
        if self._team.rank != 0:
            return
        path = self._files.metrics if self._files else Path("metrics.jsonl")
        try:
            path.parent.mkdir(parents=True, exist_ok=True)
            path.touch()
        except OSError as error:
            raise UsageError(f"cannot write {path} ({error.strerror}); choose another save_path") from error
        self._trackers = Trackers(path, self._log_with, self.wandb_logger, self._identity())
        if self._files:
            self._trackers.rewind(self.history)

    def _record(self, record: Record) -> None:
        self.history.append(record)
        if self._trackers:
            self._trackers.log(record)

    def _say(self, line: str) -> None:
        if self.is_local_main_process():
            print(line, flush=True)
