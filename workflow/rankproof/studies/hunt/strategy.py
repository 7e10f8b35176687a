"""The hunt's strategy: drawn cases; after a failure, that case alone, simpler ones, variants, a reproducer."""

from collections import Counter, defaultdict
from collections.abc import Iterable, Sequence
from dataclasses import replace
from functools import partial
from itertools import takewhile
from pathlib import Path
from typing import NamedTuple

from rankproof.evidence.journal import Attempt, Strategy
from rankproof.model.calls.algorithms import Algorithm, starting_variables
from rankproof.model.case import Case
from rankproof.model.launch import Launch
from rankproof.model.status import Status
from rankproof.model.work import Drawing, Probing, Trying, Work
from rankproof.reproducers.launches import reproducing
from rankproof.studies.hunt.drawing import Drawer
from rankproof.studies.hunt.leads import Lead, read_leads
from rankproof.studies.hunt.probing import unprobed
from rankproof.studies.hunt.reach import extent_of
from rankproof.studies.hunt.shrinking import simpler_cases
from rankproof.studies.hunt.study import MOST_TRIES, Hunt

_SHORTEST_BATCH_S, _LONGEST_BATCH_S, _PRESET_BATCH_S = 1.0, 20.0, 1.5
_LEAST_CHARGE_S = 0.1  # for a batch, so that a library that fails at once still uses up the time
_FORCED_COST = 1.5  # a second with forced algorithms counts as more, since their faults matter less
_ROUNDS, _ROUNDS_ALONE = 8, 40
_EARLIER_DRAWS, _REPEATS = 200, 25


class _Lane(NamedTuple):
    ranks: int
    is_forced: bool


def strategy(study: Hunt, runs: Path) -> Strategy:
    return partial(next_launch, study)


def next_launch(study: Hunt, journal: Sequence[Attempt]) -> list[Launch]:
    journal = [attempt for attempt in journal if not attempt.was_cut_off]
    leads = read_leads(journal)
    begun = max((place for place, lead in enumerate(leads) if lead.tries), default=0)
    is_late = sum(attempt.seconds for attempt in journal) > study.most_seconds
    for place, lead in enumerate(leads[begun:], begun):
        if lead.strayed_in and not lead.tries and (is_late or lead.is_echo(leads)):
            continue
        if launch := _follow(study, lead, leads[:place]):
            return [launch]
    batch = None if is_late else _next_batch(study, journal, leads)
    return [batch] if batch else []


def _next_batch(study: Hunt, journal: Sequence[Attempt], leads: list[Lead]) -> Launch | None:
    spent, batches, broken = defaultdict[_Lane, float](float), Counter[_Lane](), set()
    for attempt in journal:
        if isinstance(work := attempt.launch.work, Drawing):
            lane = _Lane(attempt.launch.ranks, bool(work.algorithms))
            spent[lane] += max(attempt.covered.get("seconds", 0), _LEAST_CHARGE_S)
            batches[lane] += 1
            # It could not start, or had nothing to draw. Another of the algorithms that need a launch may do better.
            if attempt.position is None and all(algorithm.switchable for algorithm in work.algorithms):
                broken.add(lane)
    kinds = [is_forced for is_forced in (False, True) if (study.algorithms if is_forced else study.draws_default)]
    every_lane = [_Lane(launch.ranks, is_forced) for is_forced in kinds for launch in study.launches]
    lanes, left = [lane for lane in every_lane if lane not in broken], study.seconds - sum(spent.values())
    if not lanes or (left <= 0 and all(batches[lane] for lane in lanes)):
        return None
    lane = min(lanes, key=lambda lane: spent[lane] * (_FORCED_COST if lane.is_forced else 1))
    planned = next(launch for launch in study.launches if launch.ranks == lane.ranks)
    assert isinstance(planned.work, Drawing)
    forced = (
        _to_force(study.algorithms, sum(n for each, n in batches.items() if each.is_forced)) if lane.is_forced else ()
    )
    seconds = min(max(study.seconds / len(every_lane) / 2, _SHORTEST_BATCH_S), _LONGEST_BATCH_S)
    if not all(algorithm.switchable for algorithm in forced):
        seconds = _PRESET_BATCH_S
    work = replace(
        planned.work,
        batch=batches.total(),
        seconds=min(seconds, study.seconds / len(every_lane), max(left, _LEAST_CHARGE_S)),
        algorithms=forced,
        avoided=tuple((lead.failures[0].case, lead.shrunk) for lead in leads if lead.shrunk),
    )
    return _with_work(planned, work, forced)


def _to_force(offered: Sequence[Algorithm], turn: int) -> tuple[Algorithm, ...]:
    """A launch can switch between some algorithms. Of the others it can have one for each collective."""

    def launch_of(algorithm: Algorithm) -> int:
        return 0 if algorithm.switchable else algorithm.number

    launches = sorted(set(map(launch_of, offered)))
    return tuple(algorithm for algorithm in offered if launch_of(algorithm) == launches[turn % len(launches)])


def _follow(study: Hunt, lead: Lead, earlier: list[Lead]) -> Launch | None:
    if lead.reproduction:
        return None
    if not lead.probes and (launch := _next_try(study, lead)):
        return launch
    if not lead.failures:
        return None
    case, sighting = lead.failures[-1]
    algorithm, is_new_fault = _algorithm_of(study, case), all(other.fault != lead.fault for other in earlier)
    if cases := [each for each in unprobed(study, lead, algorithm, is_new_fault) if _is_allowed(study, each)]:
        return _probing(study, cases, algorithm)
    if not is_new_fault:
        return None
    launch = _with_work(replace(study.launch, ranks=case.ranks), Trying((case,)), [])
    launch = replace(
        launch, effort=replace(launch.effort, iterations=max(launch.effort.iterations or 0, _ROUNDS_ALONE))
    )
    return reproducing(launch, case, sighting.status, extent_of(study, lead).needs, lead.batch.library, algorithm)


def _next_try(study: Hunt, lead: Lead) -> Launch | None:
    batch, position = lead.batch.launch, lead.batch.position or 0
    assert isinstance(batch.work, Drawing)
    if not lead.tries:
        return _trying(study, lead, filter(None, [lead.drawn or Drawer(batch, batch.work).draw(position)]))
    if lead.suspect and lead.tries < MOST_TRIES:
        return _trying(study, lead, [lead.suspect])
    if not lead.shrunk:
        if lead.tries > 1 or lead.strayed_in or not lead.drawn:
            return None
        # It passed alone. So an earlier case did the damage, or it fails only now and then.
        drawer = Drawer(batch, batch.work)
        before = filter(None, map(drawer.draw, range(max(0, position - _EARLIER_DRAWS), position)))
        return replace(batch, work=Trying((*before, *[lead.drawn] * _REPEATS), _ROUNDS, lead.number))
    tried = lead.passed | {stray.case for stray in lead.strays}
    untried = [case for case in simpler_cases(lead.shrunk) if case not in tried and _is_allowed(study, case)]
    if not untried or lead.tries >= MOST_TRIES:
        return None
    launch = _trying(study, lead, untried)
    if lead.strays and lead.failures[-1].sighting.status != Status.FAIL and isinstance(launch.work, Trying):
        # Another fault's wrong data would end each try before it came to the crash or the hang.
        return _going_on(launch, Probing(launch.work.tried, shrinks=True))
    return launch


def _probing(study: Hunt, cases: list[Case], forced: Algorithm | None) -> Launch:
    """Those that have as many ranks as the first."""
    ranks = cases[0].ranks
    work = Probing(tuple(case for case in cases if case.ranks == ranks))
    return _going_on(_with_work(replace(study.launch, ranks=ranks), work, [forced] if forced else []), work)


def _going_on(launch: Launch, work: Probing) -> Launch:
    return replace(launch, work=work, effort=replace(launch.effort, iterations=launch.effort.iterations or _ROUNDS))


def _algorithm_of(study: Hunt, case: Case) -> Algorithm | None:
    named = (each for each in study.algorithms if (each.collective, each.name) == (case.collective, case.algorithm))
    return next(named, None)


def _is_allowed(study: Hunt, case: Case) -> bool:
    algorithm = _algorithm_of(study, case)
    return not (algorithm and algorithm.why_not(case))


def _trying(study: Hunt, lead: Lead, cases: Iterable[Case]) -> Launch:
    """As many of the first cases as one launch can run."""

    def launch_of(case: Case) -> tuple[int, Algorithm | None]:
        algorithm = _algorithm_of(study, case)
        return case.ranks, None if algorithm and algorithm.switchable else algorithm

    cases = list(cases)
    first = launch_of(cases[0])
    tried = tuple(case for case in takewhile(lambda case: case.ranks == first[0], cases) if launch_of(case) == first)
    forced = list(filter(None, {_algorithm_of(study, case) for case in tried}))
    work = Trying(tried, _ROUNDS if len(tried) > 1 else _ROUNDS_ALONE, lead.number)
    return _with_work(replace(study.launch, ranks=first[0]), work, forced)


def _with_work(launch: Launch, work: Work, forced: Iterable[Algorithm]) -> Launch:
    variables = dict(launch.stack.variables)
    for algorithm in forced:
        variables |= starting_variables(algorithm, launch.placement.nodes)
    return replace(launch, work=work, stack=replace(launch.stack, variables=variables))
