"""What the rules run: `python -m rankproof.pipeline.stages STAGE RESULTS [NAME]`.

Each imports only its own part, since every job is a new interpreter.
"""

import sys
import traceback
from collections.abc import Callable
from contextlib import suppress
from pathlib import Path

from rankproof.model.errors import UsageError
from rankproof.model.folder import read_versioned, withdraw_summaries, write_text
from rankproof.model.plan import ERRORS, PLAN_FILE, REFUSED, REPORTED, RUNS, Plan


def build(out: Path, name: str) -> int:
    from rankproof.toolchain.build import build

    wanted = Plan.read(out / PLAN_FILE).builds()[name]
    build(wanted.library, wanted.soc, wanted.path)
    return 0


def launch(out: Path, name: str) -> int:
    """A failing case is data. Only a study that was cut off fails its job, so that it is tried again."""
    from rankproof.study.runner import run_study

    withdraw_summaries(out)  # Snakemake may have been told to force this job
    return 0 if run_study(Plan.read_study(out / PLAN_FILE, name), out / RUNS) else 1


def collect(out: Path) -> int:
    from rankproof.analysis.collecting.collect import collect
    from rankproof.analysis.results import write_results

    withdraw_summaries(out)
    write_results(collect(out), out)
    return 0


def report(out: Path) -> int:
    from rankproof.analysis.results import read_results
    from rankproof.report import write_reports

    write_reports(read_results(out), out)
    (out / REPORTED).parent.mkdir(exist_ok=True)  # it is scratch, which may have been deleted
    write_text(out / REPORTED, Plan.read(out / PLAN_FILE).evidence_state(out))
    return 0


def gate(out: Path) -> int:
    return 0 if read_versioned(out / "summary.json")["verdict"] == "PASS" else 1


def conclude(out: Path) -> None:
    """After a failed job Snakemake skips the report, and that is when one is needed most."""
    if not (out / "summary.json").exists() and not run_stage("collect", out):
        run_stage("report", out)


def run_stage(stage: str, out: Path, *names: str) -> int:
    """An error is kept for the report and the terminal, since Snakemake shows neither a job's log."""
    note = out / ERRORS / "-".join([stage, *names])
    for old in (note, note.with_suffix(REFUSED)):
        old.unlink(missing_ok=True)
    try:
        return _STAGES[stage](out, *names)
    except (UsageError, OSError) as error:
        note, message = note.with_suffix(REFUSED), str(error)
    except Exception:
        message = f"the {stage} stage of rankproof failed:\n{traceback.format_exc()}"
    print(message, file=sys.stderr)
    with suppress(OSError):  # the error may be a full disk
        note.parent.mkdir(parents=True, exist_ok=True)
        write_text(note, message)
    return 2


_STAGES: dict[str, Callable[..., int]] = {stage.__name__: stage for stage in (build, launch, collect, report, gate)}

if __name__ == "__main__":
    sys.exit(run_stage(sys.argv[1], Path(sys.argv[2]), *sys.argv[3:]))
