"""The kinds of work that a launch can do. A task is what ranks enter and leave: a case, or a whole training."""

from dataclasses import dataclass, fields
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
class Turns(Cases):
    """Cases that are timed in turn with those of another stack."""

    kind: ClassVar = "turns"
    side: str = "old"  # or "new"
    compared_ids: tuple[str, ...] = ()  # each case's id on the new side, which names it in the comparison
    calls: tuple[int, ...] = ()  # in a turn of each case
    rounds: tuple[int, ...] = ()  # turns of each case
    goes_first: bool = True
    partner: str = ""  # the folder of the other side's attempt, if that is resident at the same time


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
        case Turns(cases):
            values["cases"] = [case.axes() for case in cases]
            values["turns"] = {field.name: getattr(work, field.name) for field in fields(work) if field.name != "cases"}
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
    cases = tuple(map(Case.from_axes, values["cases"]))
    return Turns(cases, **with_tuples(values["turns"])) if "turns" in values else Cases(cases)


def with_tuples(values: dict[str, Any]) -> dict[str, Any]:
    return {name: tuple(value) if isinstance(value, list) else value for name, value in values.items()}
