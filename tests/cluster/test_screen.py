"""A screen of a real four-node Slurm. A preloaded layer plants faults by host name; the search is told nothing."""

import shlex

from tests.support import RANKPROOF, finish, start
from tests.support.pipeline import Running, run_stages

SCREEN = {"collectives": "all_reduce", "sizes": 64, "timing": 0, "rounds": 2}


def verdicts(ran):
    return dict(ran.table("nodes")[["host", "verdict"]].values.tolist())


def test_the_node_with_wrong_data_is_named_with_a_command_that_repeats_it(four_nodes, wrapper, tmp_path):
    config = {"soc": "host", "environments": {"site": {"LD_PRELOAD": wrapper, "WRONG_ON": "n3"}}, "screen": SCREEN}
    ran = Running(tmp_path, config, inside=four_nodes.allocation, command=(*RANKPROOF, "screen")).finish()
    assert (ran.code, verdicts(ran)) == (1, {"n1": "GOOD", "n2": "GOOD", "n3": "WRONG", "n4": "GOOD"}), ran.output
    assert (ran.out / "bad-nodes.txt").read_text() == "n3\n"
    assert ran.table("nodes")["switch"].tolist() == ["left", "left", "right", "right"]
    assert "WRONG n3: passed 0 of 2 launches" in ran.output and "Switch right" in (ran.out / "report.html").read_text()

    again = finish(start(*four_nodes.allocation, *shlex.split(ran.table("nodes")["rerun"][2])))
    assert (again.returncode, (ran.out / "rerun/bad-nodes.txt").read_text()) == (1, "n3\n"), again.stdout


def test_the_node_that_hangs_is_named(four_nodes, wrapper, tmp_path):
    environments = {"site": {"LD_PRELOAD": wrapper, "HANGS_ON": "n1"}}
    config = {"soc": "host", "environments": environments, "screen": SCREEN | {"timeout": 15}}
    ran = run_stages(tmp_path, config, inside=four_nodes.allocation)
    assert (ran.code, verdicts(ran)) == (1, {"n1": "HANGS", "n2": "GOOD", "n3": "GOOD", "n4": "GOOD"}), ran.output
