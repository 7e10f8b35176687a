"""The output of `compare` and `import`: a results folder made from files that must not be harmed."""

import shutil
from collections.abc import Iterable, Mapping
from dataclasses import replace
from pathlib import Path

from rankproof.analysis.results import Results, write_results
from rankproof.model.errors import UsageError
from rankproof.model.folder import SUMMARIES, withdraw_summaries
from rankproof.report import write_reports

# The columns of each table that name a file in the results folder.
FILE_COLUMNS = {
    "cases": ("log", "reproducer"),
    "training": ("log",),
    "findings": ("log", "reproducer"),
    "nodes": ("log",),
}


def check_folder(out: Path, command: str, inputs: Iterable[Path]) -> None:
    """Refuse a folder unless it holds no results, or only this command's.

    A command keeps its copies of logs in runs/<command>, which is how its folders are known.
    """
    place = out.resolve()
    for given in inputs:
        if place.is_relative_to(given.resolve()) or given.resolve().is_relative_to(place / "runs"):
            raise UsageError(f"writing to {out} would change {given}; choose another folder with --out")
    launches = [path.name for path in out.glob("runs/*")]
    if launches != [command] and (launches or any((out / name).exists() for name in SUMMARIES)):
        raise UsageError(f"{out} holds results that `rankproof {command}` did not write; choose another with --out")


def write_folder(results: Results, out: Path, command: str, logs: Mapping[str, tuple[Path, str]]) -> None:
    """`logs` gives, for a cell that names a file, the file and a name for its copy. The folder can then be moved."""
    copies = Path("runs", command)
    (out / copies).mkdir(parents=True, exist_ok=True)
    withdraw_summaries(out)
    shutil.rmtree(out / copies)
    (out / copies).mkdir()
    for source, name in logs.values():
        (out / copies / name).parent.mkdir(parents=True, exist_ok=True)
        shutil.copyfile(source, out / copies / name)
    links = {cell: str(copies / name) for cell, (_, name) in logs.items()}
    relinked = {name: getattr(results, name).copy() for name in FILE_COLUMNS}
    for name, columns in FILE_COLUMNS.items():
        for column in columns:
            relinked[name][column] = relinked[name][column].map(lambda cell: links.get(cell, "")).astype(str)
    results = replace(results, **relinked)
    write_results(results, out)
    write_reports(results, out)
