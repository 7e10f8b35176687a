"""`training:` through the whole pipeline, in one run."""

import pytest

from tests.support.pipeline import run_pipeline

CONFIG = """
training:
  - {name: scaling, backends: [host], ranks: [1, 2], epochs: 20, lr: [0.01, 1e-5], floor: {hits@10: 0.9}}
  - {name: leaver, backends: [gloo], ranks: [2], inject: {fault: exit, rank: 1}}
"""


@pytest.fixture(scope="module")
def ran(tmp_path_factory):
    ran = run_pipeline(tmp_path_factory.mktemp("training"), CONFIG)
    assert ran.code == 1, ran.output
    return ran


@pytest.fixture(scope="module")
def runs(ran):
    return ran.table("training").set_index(["trial", "ranks"]).query("name == 'scaling'").sort_index()


def test_a_sweep_is_ranked_and_held_to_its_floor(runs):
    assert set(runs["backend"]) == {"host"}
    assert runs.loc["lr=0.01", ["status", "trial_rank", "epochs_run"]].to_numpy().tolist() == [["PASS", 1, 20]] * 2
    assert runs.loc["lr=1e-05", ["status", "trial_rank"]].to_numpy().tolist() == [["FAIL", 2]] * 2
    assert runs.loc["lr=1e-05", "reason"].str.contains("under the floor of 0.9").all()


def test_speed_is_related_to_the_one_rank_run(runs):
    one, two = runs.loc["lr=0.01"].to_dict("records")
    assert two["scaling_efficiency"] == pytest.approx(two["triples_per_s"] / one["triples_per_s"] / 2, rel=1e-3)
    assert one["communication_share"] == 0 < two["communication_share"] < 1


def test_the_curves_do_not_depend_on_the_rank_count(ran, runs):
    curves = ran.table("curves").set_index(["run_id", "metric", "epoch"])["value"].sort_index()
    one, two = (curves[run_id] for run_id in runs.loc["lr=0.01", "run_id"])
    assert list(two["mrr"].index) == [10, 20]
    assert two["loss"].tolist() == pytest.approx(one["loss"].tolist(), rel=0.02)
    assert two["loss"][20] < two["loss"][1] / 2


def test_a_rank_that_leaves_is_blamed(ran):
    [run] = ran.table("training").query("name == 'leaver'").to_dict("records")
    assert (run["status"], run["injected"]) == ("CRASH", "exit")
    assert "rank 1" in run["reason"]
