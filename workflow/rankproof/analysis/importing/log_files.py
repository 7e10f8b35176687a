"""Log files as a set of results."""

from collections import Counter
from collections.abc import Iterator, Sequence
from datetime import UTC, datetime
from pathlib import Path
from typing import NamedTuple

from rankproof.analysis import tables
from rankproof.analysis.importing.cases import Cells, case_rows, sample_rows, supply
from rankproof.analysis.importing.printed import Run
from rankproof.analysis.importing.reader import MAX_ROWS, read_log
from rankproof.analysis.importing.unread import describe_unread
from rankproof.analysis.results import Host, Manifest, Results, new_manifest
from rankproof.model.common.errors import UsageError


class Imported(NamedTuple):
    results: Results
    files: dict[str, Path]  # by the cell of the `log` column
    notes: list[str]  # what the logs leave open


def import_logs(
    paths: Sequence[Path],
    *,
    collective: str = "",
    ranks: int | None = None,
    backend: str = "",
    allow_unchecked: bool = False,
) -> Imported:
    """A suite a file, and another whenever a file runs a case again. `backend` replaces the tool's own."""
    files = distinct_names(paths)
    flags = {"collective": collective, "ranks": ranks, "backend": backend, "allow_unchecked": allow_unchecked}
    config = {"logs": list(files)} | {flag: value for flag, value in flags.items() if value}
    manifest = new_manifest("import", datetime.now(UTC).isoformat(timespec="seconds"), config)
    cases: list[Cells] = []
    samples: list[Cells] = []
    notes: list[str] = []
    repeat = 0
    for name, path in files.items():
        turns: Counter[str] = Counter()
        fixed = {"log": name} | ({"backend": backend} if backend else {})
        for run in read_log(path):
            notes += [f"{path}: {note}" for note in _notes(run, collective, ranks)]
            rows = case_rows([supply(run, collective, ranks)], fixed)
            turn = 1 + max((turns[row["case_id"]] for row in rows), default=0)
            for row in rows:
                row["suite"], turns[row["case_id"]] = name if turn == 1 else f"{name} (run {turn})", turn
            cases += rows
            samples += sample_rows(rows, repeat)
            repeat += 1
            _record_setup(manifest, run)
            if len(cases) > MAX_ROWS:
                raise UsageError(f"{path} takes the import past the limit of {MAX_ROWS:,} rows; import fewer at once")
    results = Results(manifest, tables.make_table(tables.CASES, cases))
    results.samples = tables.make_table(tables.SAMPLES, samples)
    return Imported(results, files, list(dict.fromkeys(notes)))


def distinct_names(paths: Sequence[Path]) -> dict[str, Path]:
    """Paths of one name are told apart by their parents. One that is given twice counts once."""
    places = {path.resolve(): path for path in paths}
    for depth in range(1, 1 + max((len(place.parts) for place in places), default=1)):
        files = {"/".join(place.parts[1:][-depth:]): path for place, path in places.items()}
        if len(files) == len(places):
            break
    return files


def _notes(run: Run, collective: str, ranks: int | None) -> Iterator[str]:
    for table in run.tables:
        if not (table.collective or collective):
            yield "the log does not name its collective, so that cell is empty; give it with --collective"
        elif collective and table.collective not in ("", collective):
            yield f"--collective is not used where the log says {table.collective}"
        if not (table.ranks or ranks):
            sizes = ", and its sizes are still one rank's share" if table.sizes_per_rank else ""
            yield f"the log does not give its rank count, so that cell is empty{sizes}; give it with --ranks"
        elif ranks and table.ranks not in (None, ranks):
            yield "--ranks is not used where the log gives another count"
    if run.doubt:
        yield run.doubt
    if run.unread:
        yield describe_unread(run.unread)


def _record_setup(manifest: Manifest, run: Run) -> None:
    for host, devices in run.devices.items():
        manifest["hosts"][host] = Host(cpu="", cores=0, memory_bytes=0, kernel="", devices=devices)
    for name, version in run.versions.items():
        seen = {version, *manifest["versions"].get(name, version).split(", ")}
        manifest["versions"][name] = ", ".join(sorted(seen))
