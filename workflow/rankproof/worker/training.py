"""A rank's part of a training run. It only gathers evidence: analysis/collecting/training.py judges it."""

import os
from pathlib import Path
from typing import Any

# Seconds of imports that the first optimiser and the first Accelerator would otherwise spend against the timeout.
import accelerate  # noqa: F401
import torch
import torch._dynamo

from rankproof.backends.base import Context
from rankproof.backends.torch_world import select_device
from rankproof.model.common.errors import UsageError
from rankproof.model.launch import Fault, Launch
from rankproof.model.status import Status
from rankproof.model.stored.records import Record
from rankproof.model.work import Training
from rankproof.training.audit import Audit, AuditedTester, AuditedTrainer
from rankproof.training.graph import generate_graph
from rankproof.training.reading import read_graph
from rankproof.training.sampling import TripleLoader
from rankproof.training.settings import METRICS
from rankproof.training.trackers import finite
from rankproof.training.transe import MarginLoss, TransE
from rankproof.worker.checking.faults import strike_process
from rankproof.worker.progress import Progress

_STRIKING_STEP = 2  # a process fault waits until the training is under way
_TRAINER_SETTINGS = (
    *("epochs", "lr", "opt_method", "valid_interval", "log_interval", "save_interval", "log_with"),
    *("use_early_stopping", "metric", "patience", "delta"),
)


class _Trainer(AuditedTrainer):
    fault: Fault | None = None

    def _update(self, data: Any, weight: float) -> float:
        if fault := self.fault:
            if self._steps == _STRIKING_STEP:
                strike_process(fault, self._team.rank)
            if fault.fault == "sum_not_mean":
                weight *= self._team.size
            if fault.fault == "drop_rank" and fault.rank == self._team.rank:
                weight = 0.0
        return super()._update(data, weight)


def train(launch: Launch, context: Context, progress: Progress, folder: Path) -> Record:
    """The fields of the rank's `leave` record."""
    os.environ["LOCAL_RANK"] = str(context.local_rank)  # accelerate picks the device by it, whatever the launcher
    audit = Audit(progress, select_device(launch.backend, context.local_rank))
    try:
        trainer = _assemble(launch, context, audit, folder)
        test = trainer.run()
    except UsageError as error:
        return {"status": Status.FAIL, "reason": str(error)}
    record = {
        "status": Status.PASS,
        "reason": "",
        "triples": len(trainer.data_loader.graph.train),
        "epochs": audit.epochs,
        "best_merit": finite(trainer.best_merit),
        "test": test,
    }
    if context.world.rank == 0:
        record["history"] = [{name: finite(value) for name, value in line.items()} for line in trainer.history]
    return record


def _assemble(launch: Launch, context: Context, audit: Audit, folder: Path) -> _Trainer:
    assert isinstance(launch.work, Training)
    given = launch.work.settings
    graph = read_graph(given["data"]) if given["data"] else generate_graph()
    loader = TripleLoader(graph, given["batch_size"], given["neg_ent"], given["sampling"], launch.seed)
    # Rank 0 starts as a one-rank run does. The others start elsewhere, so that a lost broadcast shows.
    torch.manual_seed(launch.seed + context.world.rank)
    model = TransE(len(graph.entities), len(graph.relations), given["dim"], given["p_norm"], given["norm_flag"])
    context.world.meet()  # reading takes unequal times, which must not count against the library's timeout
    trainer = _Trainer(
        MarginLoss(model, given["margin"], given["regul_rate"]),
        loader,
        audit,
        tester=AuditedTester(model, graph, dict.fromkeys([*METRICS, *given["floor"]]), audit),
        save_path=folder / "checkpoints" / "model.pth",
        seed=launch.seed,
        **{name: given[name] for name in _TRAINER_SETTINGS},
    )
    trainer.fault = launch.inject
    torch.set_num_threads(context.threads or 1)  # accelerate has just made its own guess
    return trainer
