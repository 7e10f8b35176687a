"""A hunt's cases on ranks that are threads, with a stand-in for what they run."""

from types import SimpleNamespace

import pytest

from rankproof.model.case import Case
from rankproof.model.launch import Launch
from rankproof.model.work import Trying
from rankproof.worker.hunting import hunt
from tools.simulation.mailboxes import Post


@pytest.mark.parametrize(
    ("collective", "digests", "cause"),
    [("all_reduce", "aaa", None), ("all_reduce", "aab", "ranks disagree"), ("reduce_scatter", "abc", None)],
)
def test_the_ranks_of_an_all_reduce_must_have_the_same_bits(collective, digests, cause, tmp_path):
    work = Trying((Case("mpi", collective, 3, 3, op="sum", data="random"),))

    def play(world):
        runner = SimpleNamespace(check_briefly=lambda *_: {"status": "PASS", "digest": digests[world.rank]})
        return hunt(Launch("hunt", "mpi", 3, work=work), work, runner, world, tmp_path).get("cause")

    assert Post().play(3, play) == [cause] * 3
