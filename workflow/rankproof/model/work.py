"""The kinds of work that a launch can do. A task is what ranks enter and leave: a case, or a whole training."""

from dataclasses import dataclass
from functools import cached_property
from typing import Any, ClassVar

from rankproof.model.case import Case


@dataclass(frozen=True)
class Cases:
    kind: ClassVar = "cases"
    cases: tuple[Case, ...] = ()

    @cached_property
    def task_ids(self) -> tuple[str, ...]:
        return tuple(case.case_id for case in self.cases)


@dataclass(frozen=True)
class Training:
    kind: ClassVar = "training"
    task_ids: ClassVar = ("training",)
    settings: dict[str, Any]


@dataclass(frozen=True)
class Command:
    """Another tool's benchmark, or the user's own test."""

    kind: ClassVar = "command"
    task_ids: ClassVar = ("command",)
    words: tuple[str, ...]
    judge_by: str = "output"  # or "exit_status"


@dataclass(frozen=True)
class Demo:
    """`rankproof demo`, whose ranks save what they received for the command to judge."""

    kind: ClassVar = "demo"
    task_ids: ClassVar = ("demo",)
    library: str  # the path of the built kernels


Work = Cases | Training | Command | Demo


def work_to_json(work: Work) -> dict[str, Any]:
    values: dict[str, Any] = {"kind": work.kind, "cases": [], "training": None, "command": []}
    match work:
        case Cases(cases):
            values["cases"] = [case.axes() for case in cases]
        case Training(settings):
            values["training"] = settings
        case Command(words, judge_by):
            values |= {"command": words, "judge_by": judge_by}
        case Demo(library):
            values["demo"] = library
    return values


def work_from_json(values: dict[str, Any]) -> Work:
    """By which key is filled in, since the first release stored no `kind`."""
    if values["training"] is not None:
        return Training(values["training"])
    if values["command"]:
        return Command(tuple(values["command"]), values.get("judge_by", "output"))
    if "demo" in values:
        return Demo(values["demo"])
    return Cases(tuple(map(Case.from_axes, values["cases"])))
