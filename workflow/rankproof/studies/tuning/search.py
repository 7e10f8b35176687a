"""Finding the best settings that pass: check them, withhold the algorithm that is to blame, and choose again.

The search starts nothing. It is a generator that asks for trials and is told how each ended.
"""

from collections import defaultdict
from collections.abc import Callable, Collection, Generator, Sequence
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import NamedTuple

from rankproof.model.calls.algorithms import Algorithm
from rankproof.model.calls.elements import OPTIONAL_IN_MPI
from rankproof.model.case import Case
from rankproof.model.common.phrases import counted
from rankproof.studies.tuning.choices import Choice
from rankproof.studies.tuning.reach import reaches

_CASES_PER_TRIAL = 1500


class Trial(NamedTuple):
    """One launch, up to the first case that fails."""

    choices: tuple[Choice, ...]  # none for the library's default
    cases: tuple[Case, ...]  # on the same ranks


class Failure(NamedTuple):
    reason: str
    case: Case | None = None  # None if the ranks reached none
    log: Path | None = None


class Ended(NamedTuple):
    passed: int  # the cases before the one that failed
    failure: Failure | None = None
    skipped: Collection[int] = ()  # the numbers of those among the passed that did not run


Withheld = dict[Algorithm, Failure]


@dataclass
class Checked:
    """What the search has found so far."""

    choices: tuple[Choice, ...] = ()  # none, until they have passed everything together
    passed: int = 0  # cases, under those choices
    withheld: Withheld = field(default_factory=dict)
    own_faults: list[Failure] = field(default_factory=list)  # the library's, without any setting
    excused: int = 0  # cases, for those faults


class Search:
    def __init__(
        self,
        choose: Callable[[Collection[Algorithm]], Sequence[Choice]],
        cases_of: Callable[[Sequence[Choice]], list[Case]],
    ) -> None:
        """`choose` is given the algorithms that it must leave out."""
        self._choose, self._cases_of = choose, cases_of
        self.checked = Checked()
        self._ever_passed: set[Case] = set()
        self._ever_failed: set[Case] = set()
        self._faulty_counts: dict[Case, list[int]] = defaultdict(list)  # by `_call_of`

    def trials(self) -> Generator[Trial, Ended, None]:
        while choices := tuple(self._choose(self.checked.withheld)):
            withheld = yield from self._check(choices)
            if not withheld:
                self.checked.choices = choices
                return
            self.checked.withheld |= withheld

    def _check(self, choices: tuple[Choice, ...]) -> Generator[Trial, Ended, Withheld]:
        """Every case, however many passed under other choices. Those that are likely to fail go first."""
        cases = self._cases_of(choices)
        waiting = [case for case in cases if not self._is_excused(case)]
        waiting.sort(key=lambda case: (case not in self._ever_failed, case in self._ever_passed))
        passed = skipped = 0
        while waiting:
            batch = _on_the_same_ranks(waiting)
            ended = yield Trial(choices, batch)
            if unchecked := _unchecked(choices, [batch[number] for number in ended.skipped]):
                return unchecked
            done = set(batch[: ended.passed])
            self._ever_passed |= done
            passed, skipped = passed + len(done), skipped + len(ended.skipped)
            waiting = [case for case in waiting if case not in done]
            if ended.failure:
                case = batch[ended.passed]
                if withheld := (yield from self._blame(Trial(choices, batch[: ended.passed + 1]), ended.failure)):
                    self._ever_failed.add(case)
                    return withheld
                waiting = self._after_own_fault(case, waiting)
        self.checked.passed, self.checked.excused = passed - skipped, len(cases) - passed
        return {}

    def _blame(self, trial: Trial, failure: Failure) -> Generator[Trial, Ended, Withheld]:
        """Nothing, if the library also fails without the settings. The trial's last case is the one that failed."""
        choices, case = trial.choices, trial.cases[-1]
        if own := (yield Trial((), (case,))).failure:
            if not own.case:
                reason = f"it could not be checked on {counted(case.ranks, 'rank')}: {own.reason}"
                return dict.fromkeys(_holding_on(choices, case), Failure(reason, log=own.log))
            self._excuse(case, own)
            return {}
        suspects = _likeliest_first(choices, case)
        for suspect in suspects:
            alone = Trial(tuple(choice for choice in choices if choice.algorithm == suspect), (case,))
            if again := failure if alone == trial else (yield alone).failure:
                return {suspect: again}
        if own := (yield from _earlier_damage(trial)):
            self._excuse(case, own)
            return {}
        suspects = [each for each in suspects if reaches(each, case)] or suspects
        reason = f"after other cases, or with the other settings: {failure.reason}"
        return dict.fromkeys(suspects, failure._replace(reason=reason))

    def _excuse(self, case: Case, own_fault: Failure) -> None:
        self.checked.own_faults.append(own_fault)
        self._faulty_counts[_call_of(case)].append(case.count)

    def _after_own_fault(self, faulty: Case, waiting: list[Case]) -> list[Case]:
        """The largest such call goes first: if it is faulty too, those between need no launches of their own."""
        call = _call_of(faulty)
        alike = {case for case in waiting if case.collective == call.collective and _call_of(case) == call}
        still_open = sorted((case for case in alike if not self._is_excused(case)), key=lambda case: -case.count)
        return still_open + [case for case in waiting if case not in alike]

    def _is_excused(self, case: Case) -> bool:
        """The same call fails without the settings: at this size, or at both a smaller and a larger one."""
        counts = self._faulty_counts.get(_call_of(case))
        return bool(counts and min(counts) <= case.count <= max(counts))


def _earlier_damage(trial: Trial) -> Generator[Trial, Ended, Failure | None]:
    """A fault of the library in a collective that is not tuned, such as one that spoils the heap for later cases."""
    tuned = {choice.algorithm.collective for choice in trial.choices}
    of_tuned = tuple(case for case in trial.cases if case.collective in tuned)
    of_others = tuple(case for case in trial.cases if case.collective not in tuned)
    if not of_others or (of_tuned and (yield Trial(trial.choices, of_tuned)).failure):
        return None
    own = (yield Trial((), of_others)).failure
    if not (own and own.case) or (yield Trial(trial.choices, trial.cases[-1:])).failure:
        return None
    return own


def _call_of(case: Case) -> Case:
    return replace(case, count=0)


def _on_the_same_ranks(cases: list[Case]) -> tuple[Case, ...]:
    first = cases[0]
    return tuple(case for case in cases if (case.ranks, case.nodes) == (first.ranks, first.nodes))[:_CASES_PER_TRIAL]


def _holding_on(choices: Sequence[Choice], case: Case) -> list[Algorithm]:
    return list(dict.fromkeys(choice.algorithm for choice in choices if choice.holds_on(case.ranks)))


def _likeliest_first(choices: Sequence[Choice], case: Case) -> list[Algorithm]:
    covering = {choice.algorithm for choice in choices if choice.start <= case.bytes < choice.stop}
    return sorted(
        _holding_on(choices, case),
        key=lambda each: (not reaches(each, case), each not in covering, each.collective != case.collective),
    )


def _unchecked(choices: Sequence[Choice], skipped: list[Case]) -> Withheld:
    """No program can make a call that the library lacks. Any other that was skipped leaves a setting unchecked."""
    for case in skipped:
        if case.form == "blocking" and case.dtype not in OPTIONAL_IN_MPI:
            suspect = _likeliest_first(choices, case)[0]
            return {suspect: Failure("the ranks could not run this case; they may lack the memory for it", case)}
    return {}
