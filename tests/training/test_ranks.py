"""Three real ranks, started once."""

import json
import subprocess
import sys
from dataclasses import replace
from types import SimpleNamespace

import pytest
import torch

from rankproof.analysis.collecting.training import TOLERANCE, training_tables
from rankproof.model.work import Training
from rankproof.training import load_checkpoint
from tests.support import forked_ranks
from tests.training.ranks import LAUNCH, SETTINGS
from tests.training.test_trainer import transe_trainer


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    folder = tmp_path_factory.mktemp("ranks")
    command = [*forked_ranks.launcher(3), sys.executable, "-m", "tests.training.ranks", folder]
    subprocess.run(command, cwd=folder, timeout=600, check=True)
    return folder


@pytest.fixture(scope="module")
def ranks(folder):
    return [json.loads((folder / f"rank-{rank}.json").read_text()) for rank in range(3)]


@pytest.fixture(scope="module")
def judge(ranks):
    def row(scenario, **settings):
        records = {rank: results["validated"][scenario] for rank, results in enumerate(ranks)}
        outcome = SimpleNamespace(status="PASS", reason="", ranks=records)
        launch = replace(LAUNCH, work=Training(SETTINGS | settings))
        evidence = SimpleNamespace(launch=launch, log="", oversubscribed=False, tasks={"training": outcome})
        return training_tables([evidence])[0].iloc[0]

    return row


def test_three_ranks_follow_the_one_rank_run(ranks, tmp_path):
    single = transe_trainer(epochs=4, save_path=tmp_path)
    single.run()
    losses = [record["loss"] for record in single.history if "loss" in record]
    assert ranks[0]["alone"]["losses"] == pytest.approx(losses, rel=1e-3)
    assert ranks[0]["alone"] == ranks[1]["alone"] == ranks[2]["alone"]


def test_shared_ranking_equals_ranking_alone(ranks):
    assert ranks[0]["alone"]["test"] == ranks[0]["alone"]["unshared test"]


def test_all_ranks_stop_with_rank_0(ranks):
    assert [results["alone"]["stopped"] for results in ranks] == [3, 3, 3]


def test_a_killed_run_ends_bit_for_bit_as_an_unbroken_one(folder, ranks):
    killed, whole = (load_checkpoint(folder / run / "m.pth")["model"] for run in ("killed", "whole"))
    torch.testing.assert_close(killed, whole, rtol=0, atol=0)
    resumed, unbroken = (ranks[0]["validated"][name]["epochs"] for name in ("resumed", "unbroken"))
    assert [epoch["weights"] for epoch in resumed] == [epoch["weights"] for epoch in unbroken]


@pytest.mark.parametrize(("scenario", "epochs"), [("clean", 4), ("short batch", 4), ("resumed", 6)])
def test_a_sound_run_passes_with_room_to_spare(judge, ranks, scenario, epochs):
    row = judge(scenario)
    assert (row["status"], row["reason"], row["epochs_run"]) == ("PASS", "", epochs)
    assert 0 < row["communication_share"] < 1 < row["triples_per_s"]
    checks = [check for epoch in ranks[0]["validated"][scenario]["epochs"] for check in epoch["checks"]]
    assert len(checks) >= 8
    assert max(check["gradient_error"] for check in checks) < TOLERANCE / 100


@pytest.mark.parametrize(
    ("scenario", "reason"),
    [
        ("drop_rank", "at step 1 of epoch 1, the gradient on every rank is off"),
        ("sum_not_mean", "at step 1 of epoch 1, the gradient on every rank is off"),
        ("one bad call", "after epoch 3, the weights on rank 2 are not bit-identical"),
        ("resumed after a bad call", "after epoch 3, the weights on rank 2 are not bit-identical"),
        ("bad all_gather", "after epoch 2, all_gather gave ranks 0, 1, 2 other rankings"),
        ("diverging", "lower lr"),
    ],
)
def test_a_fault_fails_and_is_placed(judge, scenario, reason):
    row = judge(scenario)
    assert row["status"] == "FAIL"
    assert reason in row["reason"]
    assert row[["triples_per_s"]].isna().all()


def test_floors(judge):
    assert judge("clean", floor={"hits@10": 0.01, "mr": 200})["status"] == "PASS"
    row = judge("clean", floor={"mrr": 0.99, "mr": 1})
    assert row["status"] == "FAIL"
    assert "under the floor of 0.99; test mr is" in row["reason"]
