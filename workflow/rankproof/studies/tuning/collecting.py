"""Writing the settings that passed, as a config that times them against the default, and noting what was withheld."""

import re
from itertools import count
from pathlib import Path
from typing import Any

from rankproof.analysis.collecting.collector import Collector
from rankproof.analysis.results import Results, set_study_notes
from rankproof.analysis.tables import case_row
from rankproof.evidence.journal import Attempt
from rankproof.model.common.hashing import hash_value
from rankproof.model.common.phrases import describe_axes
from rankproof.model.common.units import format_size
from rankproof.model.plan import done_file
from rankproof.model.stored.config_text import dump_config
from rankproof.model.stored.own_files import remove_own, write_own
from rankproof.studies.tuning.notes import FailedCheck, TuningNote, WithheldAlgorithm
from rankproof.studies.tuning.search import Failure
from rankproof.studies.tuning.strategy import Tuner
from rankproof.studies.tuning.study import Tuning

TUNING = "tuning"  # in the results folder
_COPIED_KEYS = ("threshold", "seed", "setup", "withheld_from", "container", "directory")


class Collecting(Collector[Tuning]):
    def add_to(self, results: Results) -> Results:
        if pairs := list(zip(self.studies, self.journals, strict=True)):
            set_study_notes(
                results.manifest, "tunings", (write_tuning(*each, self.plan.config, self.folder) for each in pairs)
            )
        if not self.are_all_done:
            results.manifest["errors"].append(
                "the tuned settings were not checked to the end; the same command carries on"
            )
        return results


def write_tuning(study: Tuning, journal: list[Attempt], config: dict[str, Any], folder: Path) -> TuningNote:
    tuner, mpi, environment = Tuner(study, folder), study.launch.mpi, study.launch.environment
    tuner.follow(journal)
    checked, stem, written = tuner.search.checked, _stem(mpi, environment), ""
    remove_own(folder, f"{stem}.")
    if checked.choices:
        settings = tuner.settings(checked.choices)
        rules = _write(folder, stem, "rules", settings.rules) if settings.rules else ""
        variables, suites = settings.with_rules_at(folder / rules), set(tuner.timed["suite"])
        confirming = _confirming_config(config, mpi, environment, variables, suites)
        written = _write(folder, stem, "yaml", dump_config(confirming))
    return TuningNote(
        mpi=mpi,
        environment=environment,
        config=written,
        unfinished=_why_unfinished(study, folder) if tuner.next_trial else "",
        passed=checked.passed,
        excused=checked.excused,
        withheld=[
            WithheldAlgorithm(collective=each.collective, algorithm=each.name, **_told(failure, folder))
            for each, failure in checked.withheld.items()
        ],
        own_faults=[_told(failure, folder) for failure in checked.own_faults],
    )


def _stem(mpi: str, environment: str) -> str:
    label = "-".join(filter(None, [mpi or "embedded", environment]))
    if not re.fullmatch(r"\w{0,80}", mpi + environment, re.ASCII):
        label = re.sub(r"[^A-Za-z0-9]+", "-", f"{label[:60]} {hash_value([mpi, environment])}")
    return f"{TUNING}/{label}"


def _write(folder: Path, stem: str, suffix: str, text: str) -> str:
    """Under the first name that no file of the user's has."""
    names = (f"{stem}.{number}.{suffix}" if number > 1 else f"{stem}.{suffix}" for number in count(1))
    return next(name for name in names if write_own(folder, name, text))


def _why_unfinished(study: Tuning, folder: Path) -> str:
    if (folder / done_file(study.folder)).exists():
        return "the records do not hold the whole check; if it ran out of time, give the suite more `minutes`"
    return "the check did not run to its end; the same command carries on"


def _told(failure: Failure, folder: Path) -> FailedCheck:
    (reason, case, log), told = failure, ""
    if case:
        axes = describe_axes(case_row(case) | {"mpi": "", "environment": ""})
        told = f"{case.collective} of {format_size(case.bytes)}, {axes}"
    return FailedCheck(case=told, reason=reason, log=log.relative_to(folder).as_posix() if log else "")


def _confirming_config(
    config: dict[str, Any], mpi: str, environment: str, variables: dict[str, str], suites: set[str]
) -> dict[str, Any]:
    default = config["environments"].get(environment, {})
    narrowed = {"backends": ["mpi"], "algorithms": ["auto"], "environments": ["default", "tuned"], "repeats": 1}
    narrowed["mpi"] = [mpi or "embedded"]
    return {
        "environments": {"default": default, "tuned": default | variables},
        "versus": {"old": "default", "new": "tuned", "time": "1m"},
        **{key: config[key] for key in _COPIED_KEYS if config.get(key)},
        "mpi": {name: site for name, site in config["mpi"].items() if name == mpi},
        "suites": [suite | narrowed for suite in config["suites"] if suite["name"] in suites],
    }
