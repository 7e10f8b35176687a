"""How ranks agree among themselves, at any rank count."""

import json
import operator
import subprocess
import sys
from types import SimpleNamespace

import pytest

from rankproof.model.case import Case
from rankproof.worker.checking import memory_limits
from rankproof.worker.site.node import Node
from tests.support.forked_ranks import launcher
from tools.simulation.mailboxes import Post


@pytest.mark.parametrize("ranks", [*range(1, 10), 16, 17, 100])
def test_every_rank_gets_all_values_in_order(ranks):
    outcomes = Post().play(
        ranks, lambda world: (world.exchange(world.rank), world.merge(str(world.rank), operator.add))
    )
    assert outcomes == [(list(range(ranks)), "".join(map(str, range(ranks))))] * ranks


def test_no_rank_leaves_a_meeting_before_all_have_come():
    arrived = []

    def attend(world):
        arrived.append(world.rank)
        world.meet()
        return len(arrived)

    assert Post().play(37, attend) == [37] * 37


def test_a_subgroup_has_the_order_of_its_members_and_the_others_wait():
    def work(world):
        group = world.subgroup((5, 3, 2))
        within = group and (group.rank, group.exchange(world.rank))
        return within, world.merge(world.rank, max)

    inside = {5: (0, [5, 3, 2]), 3: (1, [5, 3, 2]), 2: (2, [5, 3, 2])}
    assert Post().play(7, work) == [(inside.get(rank), 6) for rank in range(7)]


def test_a_rank_sends_one_message_for_each_doubling_of_the_ranks():
    post = Post()
    post.play(256, lambda world: world.meet())
    assert (max(post.messages.values()), post.messages.total()) == (8, 2 * 255)


def test_all_ranks_skip_a_case_for_which_one_node_lacks_room(monkeypatch):
    monkeypatch.setattr(memory_limits, "available_memory", lambda: 250)
    backend = SimpleNamespace(device_memory=lambda: None, host_copies=lambda _: 1, host_scratch=lambda _: 0)

    def ask(world):
        name, ranks = ("a", {0, 1}) if world.rank < 2 else ("b", {2, 3, 4})
        node = Node(name, 0, [], 0, ranks=frozenset(ranks))
        return memory_limits.why_too_large(Case("mpi", "all_reduce", 5, 1), world, 100, 100, backend, node)

    [reason] = set(Post().play(5, ask))
    assert "(300 bytes) of memory on b" in reason


def test_gloo_carries_values_of_any_size_and_connects_only_the_tree(tmp_path):
    subprocess.run([*launcher(4), sys.executable, "-m", "tests.worker.side_channel_ranks", tmp_path], check=True)
    seen = [json.loads((tmp_path / str(rank)).read_text()) for rank in range(4)]
    assert [each["intact"] for each in seen] == [True] * 4
    assert [each["new_connections"] for each in seen] == [2, 1, 2, 1]
