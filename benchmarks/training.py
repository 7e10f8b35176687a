"""The trainer's figures: `python -m benchmarks.training GRAPHS [PART...]`.

GRAPHS holds the folders umls, codex-s and wn18rr-openke. The parts `agreement` and `speed` need `pip install pykeen`.
"""

import argparse
import contextlib
import gc
import io
import json
import logging
import os
import statistics
import subprocess
import sys
import time
from itertools import pairwise
from pathlib import Path
from typing import Any
from unittest.mock import patch

import pandas as pd
import torch

from benchmarks.support import add_parts, hardware, out_folder, print_table, target
from rankproof.training import Graph, MarginLoss, Tester, Trainer, TransE, TripleLoader, read_graph

OUT = out_folder("training")
DIM, MARGIN, BATCH_SIZE, LR = 50, 1.0, 256, 0.01
TIMED_EPOCHS, ROUNDS = 4, 3

_PYKEEN_METRICS = {"mr": "arithmetic_mean_rank", "mrr": "inverse_harmonic_mean_rank"} | {
    f"hits@{n}": f"hits_at_{n}" for n in (1, 3, 10)
}
_RANK_WN18RR = """
import re, sys, time
from pathlib import Path
from rankproof.training import Tester, TransE, read_graph

graph = read_graph(sys.argv[1])
tester = Tester(TransE(len(graph.entities), len(graph.relations)), graph, ["mrr", "mrr_type"])
started = time.perf_counter()
tester.run_link_prediction()
print(time.perf_counter() - started, re.search(r"VmHWM:\\s*(\\d+)", Path("/proc/self/status").read_text())[1])
"""


def umls(graphs: Path) -> None:
    job = {"data": str(graphs / "umls"), "backends": ["gloo", "host"], "ranks": [1, 2, 3], "epochs": 100}
    config, results = OUT / "umls.yaml", OUT / "umls"
    config.write_text(json.dumps({"training": [job]}))
    command = [sys.executable, "-m", "rankproof", "run", "--config", str(config), "--out", str(results), "--fresh"]
    with (OUT / "umls.log").open("w") as log:
        subprocess.run(command, stdout=log, stderr=subprocess.STDOUT)
    rows = [
        (
            *(run[name] for name in ("backend", "ranks", "status", "epochs_run")),
            f"{run['hits@10']:.3f}",
            f"{run['mrr']:.3f}",
            target("0.95 and 0.62", run["status"] == "PASS" and run["hits@10"] >= 0.95 and run["mrr"] >= 0.62),
            f"{run['triples_per_s']:,.0f}" + " (more ranks than cores)" * run["oversubscribed"],
            f"{run['communication_share']:.0%}",
        )
        for run in pd.read_csv(results / "training.csv").to_dict("records")
    ]
    header = "backend", "ranks", "status", "epochs run", "hits@10", "MRR", "target", "triples/s", "communicating"
    print_table("UMLS through the pipeline: default settings, 100 epochs, filtered test metrics", header, rows)


def agreement(graphs: Path) -> None:
    rows = []
    for name, p_norm in (("umls", 1), ("umls", 2), ("codex-s", 1)):
        graph = read_graph(graphs / name)
        model, _ = _train_ours(graph, epochs=10, neg_ent=4, p_norm=p_norm)
        ours, theirs = Tester(model, graph).run_link_prediction(), _rank_with_pykeen(model, graph)
        gap = max(abs(ours[metric] - theirs[metric]) / theirs[metric] for metric in ours)
        both = (f"{ours[metric]:.6f} / {theirs[metric]:.6f}" for metric in ("mr", "mrr", "hits@10"))
        rows.append((name, f"L{p_norm}", *both, f"{gap:.1e}", target("at most 1e-4", gap <= 1e-4)))
    header = "graph", "norm", "MR", "MRR", "hits@10", "largest relative gap of 5 metrics", "target"
    print_table("The same weights, ranked by rankproof / by PyKEEN's evaluator", header, rows)


def speed(graphs: Path) -> None:
    graph, rows = read_graph(graphs / "codex-s"), []
    for threads, neg_ent in ((1, 1), (1, 4), (2, 1), (2, 4)):
        torch.set_num_threads(threads)
        our_epochs, their_epochs = [], []
        for _ in range(ROUNDS):
            our_epochs += _train_ours(graph, 1 + TIMED_EPOCHS, neg_ent)[1][1:]
            their_epochs += _time_pykeen(graph, neg_ent)
        ours, theirs = (len(graph.train) / statistics.median(seconds) for seconds in (our_epochs, their_epochs))
        figures = f"{ours:,.0f}", f"{theirs:,.0f}", f"{ours / theirs:.2f}x"
        rows.append((threads, neg_ent, *figures, target("at least 2x", ours >= 2 * theirs)))
    title = f"CoDEx-S, triples/s: dim {DIM}, L1, Adam, batch {BATCH_SIZE}; PyKEEN's garbage collection left out"
    print_table(title, ("threads", "negatives", "rankproof", "PyKEEN", "ratio", "target"), rows)


def memory(graphs: Path) -> None:
    output = subprocess.check_output([sys.executable, "-c", _RANK_WN18RR, graphs / "wn18rr-openke"])
    seconds, peak_kib = map(float, output.split())
    row = f"{seconds:.1f}", f"{peak_kib / 1024:.0f} MiB", target("at most 2 GiB", peak_kib <= 2 * 2**20)
    print_table("Ranking WN18RR's test set", ("seconds", "peak memory, torch included", "target"), [row])


def _train_ours(graph: Graph, epochs: int, neg_ent: int, p_norm: int = 1) -> tuple[TransE, list[float]]:
    torch.manual_seed(0)
    model = TransE(len(graph.entities), len(graph.relations), DIM, p_norm)
    loader = TripleLoader(graph, BATCH_SIZE, neg_ent)
    trainer = Trainer(MarginLoss(model, MARGIN), loader, epochs, LR, use_gpu=False, save_interval=0, save_path=OUT)
    with contextlib.redirect_stdout(io.StringIO()):
        trainer.run()
    return model, [record["seconds"] for record in trainer.history]


def _pykeen_model(graph: Graph, p_norm: int) -> tuple[Any, Any]:
    from pykeen import models, triples

    factory = triples.CoreTriplesFactory(torch.from_numpy(graph.train), len(graph.entities), len(graph.relations))
    settings = {"loss": "marginranking", "loss_kwargs": {"margin": MARGIN}, "random_seed": 0}
    return models.TransE(triples_factory=factory, embedding_dim=DIM, scoring_fct_norm=p_norm, **settings), factory


def _rank_with_pykeen(ours: TransE, graph: Graph) -> dict[str, float]:
    from pykeen.evaluation import RankBasedEvaluator

    model, _ = _pykeen_model(graph, ours.p_norm)
    for [table], weights in (
        (model.entity_representations, ours.entities),
        (model.relation_representations, ours.relations),
    ):
        next(table.parameters()).data = torch.nn.functional.normalize(weights.detach())
    train, valid, test = (torch.from_numpy(split) for split in (graph.train, graph.valid, graph.test))
    result = RankBasedEvaluator().evaluate(model, test, 64, additional_filter_triples=[train, valid], use_tqdm=False)
    return {name: result.get_metric(f"both.realistic.{theirs}") for name, theirs in _PYKEEN_METRICS.items()}


def _time_pykeen(graph: Graph, neg_ent: int) -> list[float]:
    """With its default sampler, which spares itself the check that a negative is no training triple."""
    from pykeen.training import SLCWATrainingLoop, TrainingCallback

    ends: list[float] = []

    class Stopwatch(TrainingCallback):  # type: ignore[misc]
        def post_epoch(self, *_: Any, **__: Any) -> None:
            ends.append(time.perf_counter())

    model, factory = _pykeen_model(graph, p_norm=1)
    sampler = {"num_negs_per_pos": neg_ent}
    loop = SLCWATrainingLoop(
        model=model,
        triples_factory=factory,
        optimizer=torch.optim.Adam(model.parameters(), LR),
        negative_sampler_kwargs=sampler,
        automatic_memory_optimization=False,
    )
    with patch.object(gc, "collect", lambda: 0):
        loop.train(factory, 1 + TIMED_EPOCHS, BATCH_SIZE, use_tqdm=False, callbacks=Stopwatch(), pin_memory=False)
    return [end - start for start, end in pairwise(ends)]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("graphs", type=Path)
    add_parts(parser, umls, agreement, speed, memory)
    arguments = parser.parse_args()
    os.environ["PYSTOW_HOME"] = str(OUT)  # else importing PyKEEN makes folders in the home directory
    logging.getLogger("pykeen").setLevel(logging.ERROR)
    print(f"{hardware()}, torch {torch.__version__}")
    for part in arguments.parts:
        part(arguments.graphs.resolve())


if __name__ == "__main__":
    main()
