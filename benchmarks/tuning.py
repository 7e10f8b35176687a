"""Whether `versus` confirms the gain that `algorithms: library` finds: `python -m benchmarks.tuning [MPIEXEC]`."""

import json
import subprocess
import sys
from pathlib import Path

import click
import pandas as pd

from benchmarks.support import hardware, out_folder, print_table, target
from rankproof.analysis.results import Results, read_results
from rankproof.analysis.rows import Row, records
from rankproof.model.common.units import format_size
from rankproof.model.status import Outcome
from rankproof.report.text import percent
from rankproof.studies.tuning.gains import against_default, slow_defaults

_SUITE = {
    "name": "tuning",
    "backends": "mpi",
    "algorithms": "library",
    "collectives": ["all_gather", "reduce_scatter", "gather"],
    "ranks": 2,
    "sizes": ["64K", "256K"],
    "repeats": 3,
    "timing": 0.02,
}


def _run(config: Path, out: Path) -> Results:
    command = [sys.executable, "-m", "rankproof", "run", "--fresh", "--config", str(config), "--out", str(out)]
    subprocess.run(command, stdout=sys.stderr, check=False)
    return read_results(out)


def _change(row: Row) -> str:
    if row["change_low"] is None:
        return percent(row["change"], "+")
    return f"{row['change']:+.1%} ({row['change_low']:+.1%} to {row['change_high']:+.1%})"


@click.command()
@click.argument("mpiexec", required=False, type=click.Path(exists=True, path_type=Path))
def main(mpiexec: Path | None) -> None:
    """Tune the MPI of MPIEXEC, or the embedded one, and time the settings against its default."""
    folder = out_folder(f"tuning/{mpiexec.absolute().parents[1].name if mpiexec else 'embedded'}")
    sites = {"site": {"launcher": str(mpiexec.absolute())}} if mpiexec else {}
    (folder / "config.yaml").write_text(json.dumps({"mpi": sites, "suites": [_SUITE]}))
    search = _run(folder / "config.yaml", folder / "search")
    [note] = search.manifest["tunings"]
    if not note["config"]:
        sys.exit("no setting beats the default by more than the threshold, and passes its check")
    written = folder / "search" / note["config"]
    withheld = [(each["collective"], each["algorithm"]) for each in note["withheld"]]
    timed = against_default(search.cases, [])
    timed = timed[~timed.set_index(["collective", "algorithm"]).index.isin(withheld)]
    found = slow_defaults(timed, search.manifest["config"]["threshold"])
    key = ["collective", "bytes"]
    compared = _run(written, folder / "confirm").comparison[[*key, "outcome", "change", "change_low", "change_high"]]
    table: pd.DataFrame = compared.merge(found[[*key, "algorithm", "slower"]], on=key, how="left").sort_values(key)
    rows = [
        (
            row["collective"],
            format_size(row["bytes"]),
            f"{row['algorithm']}, {1 / (1 + row['slower']) - 1:+.0%}" if row["algorithm"] else "the default",
            _change(row),
            row["outcome"],
        )
        for row in records(table)
    ]
    title = f"{search.manifest['libraries'][0]['library']}, 2 ranks; {hardware()}"
    print_table(title, ["collective", "size", "best in the search", "time with the settings", "outcome"], rows)
    outcomes = set(table["outcome"])
    print(target("\nsome IMPROVED, none REGRESSED", Outcome.IMPROVED in outcomes and Outcome.REGRESSED not in outcomes))


if __name__ == "__main__":
    main()
