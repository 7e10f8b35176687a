"""One rank's part in taking turns, among stand-ins for its peers."""

from types import SimpleNamespace

from rankproof.model.case import Case
from rankproof.model.launch import Launch
from rankproof.model.work import Turns
from rankproof.worker.turns import TurnTaker

CASE = Case("mpi", "barrier", 2, 0, group=(0,))
TURNS = Turns((CASE,), calls=(1,), rounds=(2,), goes_first=False, partner="attempt-1")


def take_turns(*records):
    """The rank's `leave` record, and its steps."""
    steps, records = [], iter(records)
    runner = SimpleNamespace(time_turn=lambda *_: steps.append("turn") or next(records))
    world = SimpleNamespace(meet=lambda: steps.append("meet"), merge=lambda value, _: steps.append("meet") or value)
    baton = SimpleNamespace(take=lambda: steps.append("wait") or True, close=lambda: None)
    taker = TurnTaker(Launch("s", "mpi", 2, work=TURNS), TURNS, runner, world, baton)
    leave = taker.run(CASE)
    taker.finish()
    return leave, steps


def test_a_rank_outside_a_subgroup_meets_the_others_before_it_waits_for_its_turn():
    """Or its signs of life would go on for ever while the subgroup hangs."""
    leave, steps = take_turns({"outside": True}, {"outside": True})
    assert (leave, steps) == ({"outside": True}, ["meet", "wait", "meet", "turn", "turn", "meet", "wait"])


def test_a_turn_without_room_does_not_hide_a_later_one_with_wrong_data():
    leave, _ = take_turns({"status": "SKIP"}, {"status": "FAIL", "iterations": 3})
    assert leave == {"status": "FAIL", "iterations": 3}
