"""The settings that pick the best algorithms, in each library's own form, and a config that puts them to the test."""

import math
import re
from collections import defaultdict
from collections.abc import Iterator
from itertools import groupby
from pathlib import Path
from typing import Any

from rankproof.analysis.results import Results
from rankproof.analysis.tuning.choices import Choice, choose
from rankproof.analysis.tuning.gains import against_default
from rankproof.model.algorithms import DYNAMIC_RULES, TUNED_FIRST
from rankproof.model.config_text import dump_config
from rankproof.model.folder import write_text
from rankproof.model.hashing import hash_value
from rankproof.model.mpi_kinds import INTEL_MPI, OPEN_MPI
from rankproof.model.plan import Plan

TUNING = "tuning"
# COLLTYPE in Open MPI's coll_base_functions.h.
_OPEN_MPI_IDS = {
    "all_gather": 0,
    "all_gather_v": 1,
    "all_reduce": 2,
    "all_to_all": 3,
    "all_to_all_v": 4,
    "barrier": 6,
    "broadcast": 7,
    "gather": 9,
    "reduce": 11,
    "reduce_scatter_v": 12,
    "reduce_scatter": 13,
    "scatter": 15,
}
_FAN_OUT = 4  # what Open MPI gives a forced algorithm
_LARGEST_INT = 2**31 - 1


def config_path(mpi: str, environment: str) -> str:
    """Within the results folder."""
    label = "-".join(filter(None, [mpi or "embedded", environment]))
    if not re.fullmatch(r"\w{0,80}", mpi + environment, re.ASCII):
        label = re.sub(r"[^A-Za-z0-9]+", "-", f"{label[:60]} {hash_value([mpi, environment])}")
    return f"{TUNING}/{label}.yaml"


def write_tuning(results: Results, plan: Plan, folder: Path) -> None:
    """A run without forced algorithms leaves the files alone, since it may be the one that uses them."""
    if not plan.algorithms:
        return
    timed = against_default(results)
    for mpi, environment in {(each.mpi, each.environment) for each in plan.launches if each.mpi in plan.algorithms}:
        path = folder.absolute() / config_path(mpi, environment)
        for stale in (path, path.with_suffix(".rules")):
            stale.unlink(missing_ok=True)
        rows = timed[(timed["mpi"] == mpi) & (timed["environment"] == environment)]
        if rows.empty or not (choices := choose(rows, plan.algorithms[mpi], plan.config["threshold"])):
            continue
        path.parent.mkdir(exist_ok=True)
        variables = _settings(choices, path.with_suffix(".rules"), across_nodes=rows["nodes"].max() > 1)
        config = _confirming_config(plan.config, mpi, environment, variables, set(rows["suite"]))
        write_text(path, dump_config(config))


def _settings(choices: list[Choice], rules: Path, across_nodes: bool) -> dict[str, str]:
    library = choices[0].algorithm.library
    if library == OPEN_MPI:
        write_text(rules, "\n".join(open_mpi_rules(choices)) + "\n")
        priority = {"OMPI_MCA_coll_tuned_priority": str(TUNED_FIRST)} if across_nodes else {}
        return DYNAMIC_RULES | {"OMPI_MCA_coll_tuned_dynamic_rules_filename": str(rules)} | priority
    if library == INTEL_MPI:
        return intel_variables(choices)
    return {name: value for choice in choices for name, value in choice.algorithm.variables.items()}


def intel_variables(choices: list[Choice]) -> dict[str, str]:
    conditions = defaultdict(list)
    for algorithm, ranks, start, stop in choices:
        [name] = algorithm.variables
        conditions[name].append(f"{algorithm.number}:{start}-{min(stop - 1, _LARGEST_INT)}@{ranks}-{ranks}")
    return {name: ";".join(each) for name, each in conditions.items()}


def open_mpi_rules(choices: list[Choice]) -> Iterator[str]:
    """A rule holds from its size upward, so algorithm 0, the default, fences in what was measured."""
    by_collective = {name: list(each) for name, each in groupby(choices, lambda choice: choice.algorithm.collective)}
    yield "# Rules for Open MPI's coll_tuned. They apply to every op, and some algorithms need a commutative one."
    yield f"{len(by_collective)} # collectives"
    for collective, chosen in by_collective.items():
        counts = sorted({1, *(choice.ranks + more for choice in chosen for more in (0, 1))})
        yield f"{_OPEN_MPI_IDS[collective]} # {collective}"
        yield f"{len(counts)} # rank counts"
        for ranks in counts:
            steps = {0: "0 0 0 # default"}
            for algorithm, _, start, stop in (choice for choice in chosen if choice.ranks == ranks):
                steps[start] = f"{algorithm.number} {_FAN_OUT} 0 # {algorithm.name}"
                if math.isfinite(stop):
                    steps[int(stop)] = "0 0 0 # default"
            yield f"{ranks} # ranks"
            yield f"{len(steps)} # rules: from bytes, algorithm, fan-out, segment size"
            yield from (f"{start} {rule}" for start, rule in steps.items())


def _confirming_config(
    config: dict[str, Any], mpi: str, environment: str, variables: dict[str, str], suites: set[str]
) -> dict[str, Any]:
    default = config["environments"].get(environment, {})
    narrowed = {"backends": ["mpi"], "algorithms": ["auto"], "environments": ["default", "tuned"], "repeats": 1}
    narrowed["mpi"] = [mpi or "embedded"]
    return {
        "environments": {"default": default, "tuned": default | variables},
        "versus": {"old": "default", "new": "tuned", "time": "1m"},
        **{key: config[key] for key in ("threshold", "seed", "setup", "container", "directory") if config.get(key)},
        "mpi": {name: site for name, site in config["mpi"].items() if name == mpi},
        "suites": [suite | narrowed for suite in config["suites"] if suite["name"] in suites],
    }
