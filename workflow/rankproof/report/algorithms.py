"""Where an MPI library's default algorithm is slower than the best that it has."""

from pathlib import Path
from typing import NamedTuple

from rankproof.analysis.results import Results
from rankproof.analysis.rows import Row, records
from rankproof.analysis.tuning.gains import UNCONFIRMED, against_default, slow_defaults
from rankproof.analysis.tuning.settings_files import config_path
from rankproof.report.labels import full_labels


class Tuning(NamedTuple):
    compared: int  # cases
    slower: int
    threshold: float
    rows: list[Row]  # the worst of the slower
    configs: list[str]


def tuning_section(results: Results, folder: Path, limit: int) -> Tuning | None:
    cases = results.cases
    if not ((cases["backend"] == "mpi") & (cases["algorithm"] != "auto")).any():
        return None
    timed = against_default(results)
    if timed.empty:
        return None
    threshold = results.manifest["config"]["threshold"]
    slow = slow_defaults(timed, threshold)
    shown = slow.head(limit)
    shown = shown.assign(
        label=full_labels(shown.assign(algorithm="auto")), unconfirmed=shown["reason"].str.contains(UNCONFIRMED)
    )
    paths = sorted({config_path(row["mpi"], row["environment"]) for row in records(slow[["mpi", "environment"]])})
    compared = len(timed.drop_duplicates(["suite", "default_id"]))
    return Tuning(compared, len(slow), threshold, records(shown), [path for path in paths if (folder / path).exists()])
