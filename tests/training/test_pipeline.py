"""`training:` through every stage, in one run."""

import pytest

from tests.support.pipeline import run_stages

CONFIG = """
training:
  - {name: scaling, backends: [host], ranks: [1, 2], epochs: 20, floor: {hits@10: 0.7}}
  - {name: sweep, backends: [gloo], ranks: [1], epochs: 20, lr: [1e-5, 0.01], floor: {hits@10: 0.5}}
  - {name: leaver, backends: [gloo], ranks: [2], inject: {fault: exit, rank: 1}}
"""


@pytest.fixture(scope="module")
def ran(tmp_path_factory):
    ran = run_stages(tmp_path_factory.mktemp("training"), CONFIG)
    assert ran.code == 1, ran.output
    return ran


@pytest.fixture(scope="module")
def runs(ran):
    return ran.table("training").query("name == 'scaling'").sort_values("ranks")


def test_the_host_kernels_train(runs):
    assert runs[["backend", "status", "epochs_run"]].to_numpy().tolist() == [["host", "PASS", 20]] * 2


def test_a_sweep_is_ranked_and_held_to_its_floor(ran):
    trials = ran.table("training").query("name == 'sweep'").sort_values("trial_rank")
    assert trials[["trial", "status"]].to_numpy().tolist() == [["lr=0.01", "PASS"], ["lr=1e-05", "FAIL"]]
    assert "under the floor of 0.5" in trials["reason"].iloc[1]


def test_speed_is_related_to_the_one_rank_run(runs):
    one, two = runs.to_dict("records")
    assert two["scaling_efficiency"] == pytest.approx(two["triples_per_s"] / one["triples_per_s"] / 2, rel=1e-3)
    assert one["communication_share"] == 0 < two["communication_share"] < 1


def test_the_curves_do_not_depend_on_the_rank_count(ran, runs):
    curves = ran.table("curves").set_index(["run_id", "metric", "epoch"])["value"].sort_index()
    one, two = (curves[run_id] for run_id in runs["run_id"])
    assert list(two["mrr"].index) == [10, 20]
    assert two["loss"].tolist() == pytest.approx(one["loss"].tolist(), rel=0.02)
    assert two["loss"][20] < two["loss"][1] / 2


def test_a_rank_that_leaves_is_blamed(ran):
    [run] = ran.table("training").query("name == 'leaver'").to_dict("records")
    assert (run["status"], run["injected"]) == ("CRASH", "exit")
    assert "rank 1" in run["reason"]
