"""Holding each MCA parameter that was given against what Open MPI made of it. It starts whatever the values are."""

import os
import re
from collections.abc import Iterator

from rankproof.model.stored.settings import SettingsReport
from rankproof.native.mpi_tools import ControlVariable, MpiTools

_PREFIX = "OMPI_MCA_"
# The frameworks that mpiexec reads, which a rank need not have. Slurm sets some of these in every job.
LAUNCHER_FRAMEWORKS = "plm|ras|rmaps|odls|oob|rml|routed|iof|ess|errmgr|state|schizo|hwloc|orte|prte|pmix"
_LAUNCHERS = re.compile(rf"({LAUNCHER_FRAMEWORKS})(_|$)")
_NUMBER = re.compile(r"\s*(?P<digits>[+-]?(0x[\da-f]+|\d+))(?P<unit>[kmg]?)b?\s*", re.IGNORECASE)
_UNITS = {"": 1, "k": 2**10, "m": 2**20, "g": 2**30}
_TRUTHS = dict.fromkeys(("t", "true", "enabled", "yes", "y"), 1) | dict.fromkeys(
    ("f", "false", "disabled", "no", "n"), 0
)
_RULES_FILE = "coll_tuned_dynamic_rules_filename"
_NEEDS_DYNAMIC_RULES = re.compile(rf"coll_tuned_\w+_algorithm(_\w+)?|{_RULES_FILE}")


def check(tools: MpiTools, given: dict[str, str], nodes: int, report: SettingsReport) -> list[str]:
    """Returns the names that the library does not know."""
    unknown = []
    for name, value in given.items():
        parameter = name.removeprefix(_PREFIX)
        if _LAUNCHERS.match(parameter):
            continue
        if not (variable := tools.find(parameter)):
            if component := _absent_component(tools, parameter):
                report.doubts.append(f"{name} changed nothing: Open MPI did not load a component {component}")
            else:
                unknown.append(name)
        elif why := _why_rejected(variable, value, tools.read(parameter)):
            report.rejected[name] = f"Open MPI rejected {name}={value}: {why}"
        else:
            report.doubts += [f"{name}={value} {doubt}" for doubt in _doubts(tools, variable, value, nodes)]
    return unknown


def _absent_component(tools: MpiTools, parameter: str) -> str:
    """A parameter's name begins with its framework and its component, and goes when that is closed."""
    framework, _, rest = parameter.partition("_")
    component = f"{framework}_{rest.partition('_')[0]}"
    is_framework = tools.find(f"{framework}_base_verbose")
    return component if is_framework and not any(each.name.startswith(f"{component}_") for each in tools) else ""


def _wanted(variable: ControlVariable, value: str) -> int | None:
    if number := _NUMBER.fullmatch(value):
        digits = number["digits"]
        return int(digits, 16 if "x" in digits.lower() else 10) * _UNITS[number["unit"].lower()]
    names = _TRUTHS if _is_switch(variable) else {name.lower(): each for name, each in variable.choices.items()}
    return names.get(value.strip().lower())


def _is_switch(variable: ControlVariable) -> bool:
    return set(variable.choices) == {"false", "true"}


def _holds(variable: ControlVariable, wanted: int, held: int) -> bool:
    return bool(wanted) == bool(held) if _is_switch(variable) else held in (wanted % 2**32, wanted % 2**64)


def _why_rejected(variable: ControlVariable, value: str, held: int | str | None) -> str:
    if variable.name == _RULES_FILE and held and not os.access(str(held), os.R_OK):
        return "there is no such file to read"
    if not isinstance(held, int) or not value:
        return ""
    wanted = _wanted(variable, value)
    if not variable.choices:
        return "it takes a number, and read this as 0" if not held and not re.match(r"\s*[+-]?\.?\d", value) else ""
    # Sets of flags, levels such as `info:5` and the switches that have a third state take more than their list.
    if "," in value or ":" in value or (wanted is None and "auto" in variable.choices and value.lower() in _TRUTHS):
        return ""
    if wanted is not None and (wanted in variable.choices.values() or _holds(variable, wanted, held)):
        return ""
    return "it takes " + ", ".join(f"{number} ({name})" for name, number in variable.choices.items())


def _doubts(tools: MpiTools, variable: ControlVariable, value: str, nodes: int) -> Iterator[str]:
    wanted, held = _wanted(variable, value), tools.read(variable.name)
    if wanted is not None and isinstance(held, int) and held < 2**32 and not _holds(variable, wanted, held):
        yield f"did not stay: Open MPI holds {held} instead"
    if not (held and _NEEDS_DYNAMIC_RULES.fullmatch(variable.name)):
        return
    if not tools.read("coll_tuned_use_dynamic_rules"):
        yield f"changed nothing: it needs {_PREFIX}coll_tuned_use_dynamic_rules=1"
    elif nodes > 1 and int(tools.read("coll_han_priority") or 0) > int(tools.read("coll_tuned_priority") or 0):
        yield f"may change nothing: across nodes the component han comes first; set {_PREFIX}coll_tuned_priority=100"
