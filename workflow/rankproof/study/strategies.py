"""Which strategy each kind of study has."""

from collections.abc import Callable, Sequence
from functools import partial
from pathlib import Path

from rankproof.evidence.journal import Attempt
from rankproof.model.launch import Launch
from rankproof.model.study import FixedList, Hunt, Screen, Study, Tuning, Versus
from rankproof.study.fixed_list import remaining_work
from rankproof.study.hunt import next_launch
from rankproof.study.versus import checked_times, next_pair

# A pure function of the journal so far. Its launches run at once, and none means that the study is over.
Strategy = Callable[[Sequence[Attempt]], list[Launch]]


def strategy_of(study: Study, runs: Path) -> Strategy:
    match study:
        case FixedList(launch):
            return partial(remaining_work, launch)
        case Versus(old, new):
            return partial(next_pair, study, checked_times(old, runs) | checked_times(new, runs))
        case Hunt():
            return partial(next_launch, study)
        case Screen():
            from rankproof.study.screen import next_round, present_cluster  # it takes NumPy, which is slow to load

            return partial(next_round, study, present_cluster(study))
        case Tuning():
            from rankproof.tuning.study import Tuner  # it takes pandas, which is slow to load

            return Tuner(study, runs.parent).next_launch
