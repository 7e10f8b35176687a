"""The search for bad nodes, against simulated clusters."""

from collections import Counter

import pytest

from rankproof.model.common.errors import UsageError
from rankproof.model.status import Health
from rankproof.plan.loader import load_config
from tools.simulation.cluster import SimulatedCluster, host_names, not_good

HOSTS = host_names(128)
SWITCHES = {host: f"leaf{number // 16}" for number, host in enumerate(HOSTS)}
MIXED = {"n0003": Health.WRONG, "n0040": Health.HANGS, "n0041": Health.SLOW}


def test_each_bad_node_is_named_and_no_node_is_in_two_launches_at_once():
    blame, meetings = SimulatedCluster(HOSTS[:101], MIXED).screen()
    assert not_good(blame) == MIXED
    assert set(Counter((meeting.round, host) for meeting in meetings for host in meeting.hosts).values()) == {1}


def test_faults_that_show_only_now_and_then_are_found():
    assert not_good(SimulatedCluster(HOSTS, MIXED, chance=0.5).screen(rounds=12)[0]) == MIXED


@pytest.mark.parametrize("seed", range(5))
def test_a_sound_cluster_takes_little_more_than_its_rounds(seed):
    blame, meetings = SimulatedCluster(HOSTS).screen(seed)
    assert not_good(blame) == {}
    assert sum(meeting.round >= 6 for meeting in meetings) < 5  # a pair that was slow by chance meets again


@pytest.mark.parametrize("fault", [Health.WRONG, Health.HANGS, Health.SLOW])
@pytest.mark.parametrize("nodes", [4, 5, 8])
def test_a_few_nodes_are_enough(nodes, fault):
    cluster = SimulatedCluster(HOSTS[:nodes], {"n0001": fault}, noise=0.02)
    assert not_good(cluster.screen()[0]) == {"n0001": fault}


@pytest.mark.parametrize("seed", range(10))
def test_suspects_take_turns_with_the_one_good_partner(seed):
    blame, _ = SimulatedCluster(HOSTS[:3], {"n0001": Health.WRONG}).screen(seed, rounds=2)
    assert not_good(blame) == {"n0001": Health.WRONG}


def test_two_bad_nodes_of_four():
    faults = {"n0001": Health.WRONG, "n0002": Health.HANGS}
    assert not_good(SimulatedCluster(HOSTS[:4], faults).screen()[0]) == faults


def test_a_bad_link_accuses_neither_of_its_nodes():
    blame, _ = SimulatedCluster(HOSTS[:6], {frozenset(HOSTS[1:3]): Health.WRONG}).screen()
    assert (not_good(blame), list(blame.bad_links)) == ({}, [("n0001", "n0002")])


@pytest.mark.parametrize(("nodes", "bad"), [(2, 1), (8, 8)])
def test_where_no_partner_is_known_to_be_good_all_are_unsure(nodes, bad):
    cluster = SimulatedCluster(HOSTS[:nodes], dict.fromkeys(HOSTS[:bad], Health.WRONG))
    assert not_good(cluster.screen()[0]) == dict.fromkeys(HOSTS[:nodes], Health.UNSURE)


def test_spanning_switches_is_held_against_no_node():
    uplinks = dict.fromkeys(SWITCHES.values(), 1.5) | {"leaf2": 2.5}
    blame, _ = SimulatedCluster(HOSTS, {"n0100": Health.SLOW}, switches=SWITCHES, uplinks=uplinks).screen()
    assert not_good(blame) == {"n0100": Health.SLOW}
    assert [note.split()[:2] for note in blame.speeds.notes] == [["switch", "leaf2"], ["pairs", "that"]]


@pytest.mark.parametrize(
    ("settings", "words"),
    [
        ("{backends: host}", "runs on pairs of nodes"),
        ("{nodes: 1}", "nodes"),
        ("{hosts: [a, b], nodes: 2}", "not both"),
        ("{hosts: [a, 'b; c']}", "hosts"),
        ("{repeats: 2}", "no use for repeats"),
    ],
)
def test_a_bad_screen_is_refused(settings, words, tmp_path):
    (tmp_path / "config.yaml").write_text(f"screen: {settings}")
    with pytest.raises(UsageError, match=words):
        load_config(tmp_path / "config.yaml")
