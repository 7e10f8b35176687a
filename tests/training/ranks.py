"""What each of three ranks does: every scenario, with the results left in a file for the tests."""

import json
import sys
from contextlib import suppress
from dataclasses import replace
from pathlib import Path
from types import SimpleNamespace
from unittest.mock import patch

import torch.distributed as dist

from rankproof import distributed
from rankproof.backends.base import Context
from rankproof.backends.torch_world import GlooWorld
from rankproof.model.backends import BACKENDS
from rankproof.model.launch import Fault, Launch
from rankproof.model.work import Training
from rankproof.plan.training import TrainingJob
from rankproof.training import Tester
from rankproof.worker.progress import Progress
from rankproof.worker.training import train
from tests.training.test_trainer import die_in_epoch, line_trainer, transe_trainer

[SETTINGS] = TrainingJob(epochs=4, valid_interval=2, save_interval=2, batch_size=700).runs(0)
LAUNCH = Launch("t", "gloo", 3, work=Training(SETTINGS))
ALL_REDUCE, ALL_GATHER = dist.all_reduce, distributed.all_gather_unknown


def alone():
    """The Trainer as a user's script has it, which leaves starting the process group to accelerate."""
    arguments = {"epochs": 4, "save_interval": 2, "valid_interval": 2}
    whole = transe_trainer(save_path="whole/m.pth", **arguments)
    results = {"test": whole.run(), "losses": [record["loss"] for record in whole.history if "loss" in record]}
    results["unshared test"] = Tester(whole.get_model(), whole.data_loader.graph).run_link_prediction()
    die_in_epoch(transe_trainer(save_path="killed/m.pth", **arguments), 4)
    transe_trainer(save_path="killed/m.pth", **arguments).run()

    scores = iter(range(0, 100) if dist.get_rank() else range(100, 0, -1))
    disagreeing = SimpleNamespace(run_link_prediction=lambda split: {"hits@10": next(scores)})
    line = line_trainer(tester=disagreeing, valid_interval=1)
    line.run()
    return results | {"stopped": line.history[-1]["epoch"], "slope": line.get_model().slope.item()}


def faulty_all_reduce(spoil_at, die_at=0):
    """Right but for one call on rank 2, after the early steps."""
    calls = 0

    def all_reduce(tensor):
        nonlocal calls
        calls += tensor.numel() > 2
        if calls == die_at:
            raise KeyboardInterrupt
        ALL_REDUCE(tensor)
        if calls == spoil_at and dist.get_rank() == 2:
            tensor[-1] += 1e-3

    return patch.object(dist, "all_reduce", all_reduce)


def validated():
    context = Context(BACKENDS["gloo"], GlooWorld(dist.group.WORLD), None, dist.get_rank(), 1, 60)

    def run(name, **changes):
        return train(replace(LAUNCH, **changes), context, Progress(), Path(name))

    records = {"clean": run("clean")}
    # The last batch is one triple, on three ranks.
    records["short batch"] = run("short", work=Training(SETTINGS | {"batch_size": 3491}))
    records["diverging"] = run(
        "diverging", work=Training(SETTINGS | {"lr": 1e6, "opt_method": "sgd", "regul_rate": 1e6})
    )
    for fault in ("drop_rank", "sum_not_mean"):
        records[fault] = run(fault, inject=Fault(fault, 1))
    with faulty_all_reduce(spoil_at=13):
        records["one bad call"] = run("bad")
    for name, spoil_at in (("resumed", -1), ("resumed after a bad call", 13)):
        launch = {"work": Training(SETTINGS | {"epochs": 6})}
        with faulty_all_reduce(spoil_at, die_at=23), suppress(KeyboardInterrupt):
            run(name, **launch)
        records[name] = run(name, **launch)
    records["unbroken"] = run("unbroken", **launch)
    with patch.object(distributed, "all_gather_unknown", lambda own: ALL_GATHER(own)[::-1]):
        records["bad all_gather"] = run("gather")
    return records


if __name__ == "__main__":
    results = {"alone": alone(), "validated": validated()}
    Path(sys.argv[1], f"rank-{dist.get_rank()}.json").write_text(json.dumps(results, allow_nan=False))
    dist.barrier()
    dist.destroy_process_group()
