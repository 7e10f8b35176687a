"""What the ranks had loaded, for the manifest; and a warning for those that differ from the rest of their launch."""

from collections import defaultdict
from collections.abc import Iterator
from dataclasses import dataclass, field
from pathlib import Path

from rankproof.analysis.collecting.settings import run_warning
from rankproof.analysis.results import LoadoutNote, RunWarning
from rankproof.evidence.journal import Attempt
from rankproof.evidence.task_results import Evidence
from rankproof.model.common.phrases import counted, ranks_on_hosts
from rankproof.model.launch import Launch
from rankproof.model.stored.loadout import Deviation, Loadout, loadout_file

_MOST_KINDS = 8  # of differing ranks in a launch, in the manifest; the rest are only in the launch's folder
_MOST_DEVIATIONS = 3  # in a warning
_Place = tuple[int, str]  # a rank and its host


@dataclass
class _Kind:
    """The ranks of a launch that had one loadout."""

    loadout: Loadout
    file: Path
    places: list[_Place] = field(default_factory=list)


def collect_loadouts(runs: list[Evidence], results: Path) -> tuple[list[LoadoutNote], list[RunWarning]]:
    by_study = defaultdict(list)
    for attempt in (attempt for run in runs for attempt in run.attempts):
        by_study[attempt.folder.parent].append(attempt)
    notes: dict[object, LoadoutNote] = {}
    warnings = []
    for own in by_study.values():
        launch = own[0].launch
        if not (kinds := _kinds(own)):
            continue
        usual = kinds[0]
        odd = [kind for kind in kinds if kind.loadout.deviations_from(usual.loadout)]
        for kind in [usual, *odd[:_MOST_KINDS]]:
            ranks = "" if kind is usual else ranks_on_hosts(kind.places)
            key = launch.backend, launch.mpi, launch.environment, kind.file.name, ranks
            suites = notes.setdefault(key, _note(launch, kind.loadout, ranks))["suites"]
            suites += {launch.suite} - set(suites)
        warnings += [run_warning("ranks", text, launch, file.relative_to(results)) for text, file in _told(usual, odd)]
    return list(notes.values()), warnings


def _kinds(attempts: list[Attempt]) -> list[_Kind]:
    """The commonest first, or that of the lowest rank; but one whose library started before any that did not."""
    kinds: dict[str, _Kind] = {}
    for attempt in attempts:
        for history in attempt.histories:
            loadout_id = history.last.get("loadout", {}).get("id")
            if loadout_id and loadout_id not in kinds and (loadout := Loadout.read(attempt.folder, loadout_id)):
                kinds[loadout_id] = _Kind(loadout, loadout_file(attempt.folder, loadout_id))
            if loadout_id in kinds:
                kinds[loadout_id].places.append((history.rank, history.host))
    return sorted(kinds.values(), key=lambda kind: (not kind.loadout.started, -len(set(kind.places))))


def _note(launch: Launch, loadout: Loadout, ranks: str) -> LoadoutNote:
    return LoadoutNote(
        backend=launch.backend,
        mpi=launch.mpi,
        environment=launch.environment,
        suites=[],
        only=ranks,
        libraries=loadout.libraries,
        preloads=loadout.preloads,
        variables=loadout.variables,
        files=loadout.files,
    )


def _told(usual: _Kind, odd: list[_Kind]) -> Iterator[tuple[str, Path]]:
    """One sentence for all the ranks that differ in the same items, since each may have a value of its own."""
    alike = defaultdict(list)
    for kind in odd:
        alike[tuple(deviation.item for deviation in kind.loadout.deviations_from(usual.loadout))].append(kind)
    groups = list(alike.values())
    for first, *others in groups[:_MOST_KINDS]:
        who = ranks_on_hosts([place for kind in (first, *others) for place in kind.places])
        deviations = first.loadout.deviations_from(usual.loadout)
        parts = list(map(_phrase, deviations[:_MOST_DEVIATIONS]))
        if more := len(deviations[_MOST_DEVIATIONS:]):
            parts.append(f"and {counted(more, 'more difference')}")
        example = f"; on rank {first.places[0][0]}," if others else ":"
        yield f"{who} differed from the rest{example} {'; '.join(parts)}", first.file
    if rest := [kind for group in groups[_MOST_KINDS:] for kind in group]:
        who = ranks_on_hosts([place for kind in rest for place in kind.places])
        yield f"{who} differed from the rest in yet other ways", rest[0].file


def _phrase(deviation: Deviation) -> str:
    item, value, usual = deviation
    if value is None:
        return f"{item} is absent, not {usual}"
    return f"{item} is {value}" + (", which the rest lack" if usual is None else f", not {usual}")
