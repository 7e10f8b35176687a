"""What a launch of thousands of ranks asks of the file system, the clock and the scheduler."""

from pathlib import Path

import pytest

from rankproof.launch.growth import Growth
from rankproof.launch.slurm import Allocation
from rankproof.launch.starting import command_for
from rankproof.model.case import Case
from rankproof.model.common.errors import MissingToolError
from rankproof.model.launch import Launch, Placement
from rankproof.model.patience import Patience
from rankproof.model.study import FixedList
from rankproof.model.work import Cases


def test_a_rank_that_works_alone_is_seen_in_its_turn_or_when_all_are_looked_at(tmp_path):
    files = [tmp_path / str(rank) for rank in range(600)]
    for file in files:
        file.touch()
    growth = Growth(files)
    files[-1].write_text("beat")
    assert [growth.in_some() for _ in range(4)] == [False, False, True, False]
    files[0].write_text("beat")
    assert (growth.in_any(), growth.in_any(), growth.total_bytes) == (True, False, 8)


def test_a_few_ranks_get_the_timeout_as_it_was_given():
    patience = Patience(8, 3)
    assert (patience.silence_s, patience.library_timeout_s, round(patience.start_up_s)) == (3, 8, 120)


@pytest.mark.parametrize("ranks", [2, 1024, 4096, 16_384])
def test_the_supervisor_explains_a_hang_before_the_library_gives_up(ranks):
    patience, one_round_of_looks_s = Patience(ranks, 1), ranks / 1024
    assert one_round_of_looks_s + patience.silence_s + 2 * patience.beat_s < patience.library_timeout_s
    assert patience.silence_s > patience.beat_s >= ranks / 2048


def test_a_job_has_time_for_every_rank_to_come_late_to_a_barrier():
    def minutes(collective, count):
        work = Cases((Case("mpi", collective, 16_384, count),))
        return FixedList(Launch("s", "mpi", 16_384, work=work, placement=Placement(2048))).minutes

    assert minutes("barrier", 0) >= minutes("broadcast", 16_384) + 2


def test_more_host_names_than_a_command_can_hold_are_refused():
    allocation = Allocation("7", tuple(f"compute-node-{number:05}" for number in range(8000)))
    with pytest.raises(MissingToolError, match="151,999 characters"):
        command_for(Launch("s", "mpi", 8000, placement=Placement(8000)), Path(), allocation)
