"""The plans and launches of formats 1 and 2, brought to the present format."""

from typing import Any

Values = dict[str, Any]


def upgrade_plan(plan: Values) -> Values:
    """Each kind of study had a list of its own, and a `versus` named its two launches by their folders."""
    if plan["format_version"] > 2:
        return plan
    launches = list(map(upgrade_launch, plan["launches"]))
    by_folder = {launch["folder"]: launch for launch in launches}
    by_kind = {
        "versus": [each | {side: by_folder[each[side]] for side in ("old", "new")} for each in plan.get("versus", ())],
        "hunt": [each | {"launches": list(map(upgrade_launch, each["launches"]))} for each in plan.get("hunts", ())],
        "screen": [each | {"launch": upgrade_launch(each["launch"])} for each in plan.get("screens", ())],
    }
    studies = [study | {"kind": kind} for kind, of_kind in by_kind.items() for study in of_kind]
    return plan | {"launches": launches, "further_studies": studies}


def upgrade_launch(launch: Values) -> Values:
    """It stated no version, and the fields of its work stood among its own."""
    if "format_version" in launch:
        return launch
    kind = launch.get("kind") or _kind_in_format_1(launch)
    work = {"kind": kind, "cases": launch["cases"]}
    match kind:
        case "training":
            work["settings"] = launch["training"]
        case "command":
            work |= {"words": launch["command"], "judge_by": launch.get("judge_by", "output")}
        case "demo":
            work["library"] = launch["demo"]
        case "screening":
            work["round"] = launch["round"]
        case "turns" | "drawing" | "trying" | "reproducing":
            work |= launch[kind]
    return launch | {"work": work, "cannot_start": launch["no_room"]}


def _kind_in_format_1(launch: Values) -> str:
    return "training" if launch["training"] is not None else "command" if launch["command"] else "cases"
