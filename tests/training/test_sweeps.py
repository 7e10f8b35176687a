"""`training:` in a config."""

import json
import subprocess
import sys

import pytest

from rankproof.model.common.errors import UsageError
from rankproof.model.stored.config_text import dump_config
from rankproof.plan.loader import load_config
from rankproof.training import get_trainer_hpo_config


@pytest.fixture
def runs(tmp_path):
    def of(entry, seed=0):
        (tmp_path / "config.yaml").write_text(f"training: [{entry}]")
        config = load_config(tmp_path / "config.yaml")
        (tmp_path / "resolved.yaml").write_text(dump_config(config.resolved()))
        planned = config.training[0].runs(seed)
        assert load_config(tmp_path / "resolved.yaml").training[0].runs(seed) == json.loads(json.dumps(planned))
        return planned

    return of


def test_lists_make_a_grid(runs):
    grid = runs("{lr: [0.1, 1e-2], opt_method: [Adam, SGD], dim: 8}")
    assert {(run["lr"], run["opt_method"], run["dim"]) for run in grid} == {
        (lr, method, 8) for lr in (0.1, 0.01) for method in ("adam", "sgd")
    }
    assert grid[0]["trial"] == "lr=0.1 opt_method=adam"
    sample = runs("{lr: [0.1, 1e-2], opt_method: [Adam, SGD], dim: 8, trials: 3}")
    assert len(sample) == 3
    assert all(run in grid for run in sample)


def test_a_range_makes_a_seeded_random_sweep(runs):
    entry = "{lr: {min: 1e-6, max: 1, distribution: log_uniform_values}, dim: {min: 4, max: 6}, trials: 200}"
    sweep = runs(entry)
    assert sweep == runs(entry) != runs(entry, seed=1)
    assert {run["dim"] for run in sweep} == {4, 5, 6}
    assert 80 < sum(run["lr"] < 1e-3 for run in sweep) < 120


def test_the_trainers_search_space_can_be_pasted_in(runs):
    sweep = runs(json.dumps(get_trainer_hpo_config()))
    assert len(sweep) == 10
    assert all(run["epochs"] == 10000 and 1e-5 <= run["lr"] <= 1 for run in sweep)


def test_data_is_beside_the_config_and_is_read_at_once(runs, tmp_path):
    (tmp_path / "g.tsv").write_text("".join(f"a{n}\tb\ta{n + 1}\n" for n in range(20)))
    [run] = runs("{data: g.tsv}")
    assert (run["data"], run["trial"]) == (str(tmp_path / "g.tsv"), "")
    (tmp_path / "g.tsv").write_text("a\tb\tc\nd\te\n")
    with pytest.raises(UsageError, match=r"g\.tsv, line 2"):
        runs("{data: g.tsv}")


@pytest.mark.parametrize(
    ("entry", "message"),
    [
        ("{metric: f1}", "unknown metric 'f1'"),
        ("{floor: {hits@10: 95}}", "runs from 0 to 1"),
        ("{data: nowhere}", "nowhere does not exist"),
        ("{backends: mpi}", "gloo, host, nccl, hccl"),
        ("{lr: 0}", "lr.0.: should be greater than 0"),
        ("{lr: {min: 1, max: 0.1}}", "is above max"),
        ("{dim: {min: 1.5, max: 3}}", "dim.min: should be a valid integer"),
        ("{trials: 5}", "needs a setting to sweep"),
        ("{inject: flip_bit}", "sum_not_mean"),
        (json.dumps({name: list(range(1, 12)) for name in ("dim", "neg_ent", "epochs")}), "1,331 trials"),
    ],
)
def test_a_bad_setting_is_refused(runs, entry, message):
    with pytest.raises(UsageError, match=message):
        runs(entry)


def test_planning_needs_no_torch():
    code = "import sys, rankproof.plan.config, rankproof.training.reading; sys.exit('torch' in sys.modules)"
    assert subprocess.run([sys.executable, "-c", code]).returncode == 0
