"""From a config to a plan for this site: each launch is named by all that could change its outcome."""

import re
from collections import defaultdict
from dataclasses import replace
from functools import cache
from pathlib import Path
from typing import Any

from rankproof.launch.environment import cluster_variables
from rankproof.launch.mpis import embedded_mpi, lack_of_shm
from rankproof.model.backends import BACKENDS
from rankproof.model.errors import MissingToolError, UsageError
from rankproof.model.hashing import hash_sources, hash_value
from rankproof.model.launch import Launch
from rankproof.model.paths import PACKAGE, TEMPLATES
from rankproof.model.plan import Plan
from rankproof.model.work import Cases, Command, Training
from rankproof.pipeline.request import Request
from rankproof.pipeline.socs import choose_socs
from rankproof.pipeline.survey import Answer, Site
from rankproof.plan.config import Config
from rankproof.plan.launches import make_plan

# The parts of the package that a launch runs.
_SOURCES = ("model", "native", "backends", "worker", "launch")
_TORCH_SOURCES = ("distributed",)
_TRAINING_SOURCES = ("training",)


def plan_run(request: Request, config: Config, site: Site, loaded: list[str]) -> tuple[Plan, dict[str, dict[str, str]]]:
    """The plan; and for each launch's folder, the present signatures of the `loaded` files on its nodes."""
    socs, not_found = choose_socs(config, site, takes_found=not request.config)
    plan = make_plan(request.narrow(config), socs)
    plan.not_found, plan.only, plan.cluster = not_found, request.only, cluster_variables()
    if request.cases:
        _keep_cases(plan, list(request.cases))
    groups: dict[str, list[int]] = defaultdict(list)
    for place, launch in enumerate(plan.launches):
        if not launch.why_skipped:
            site.require_nodes(launch)
            where = launch.placement
            nodes = where.nodes if site.allocation else 1
            groups[repr([launch.stack, launch.mpi, nodes, where.partition, where.account, where.gpus])].append(place)
    signatures = {}
    for places in groups.values():
        for place, (launch, answer) in zip(places, _probe(plan, places, site, loaded), strict=True):
            plan.launches[place], signatures[launch.folder] = launch, answer["files"]
            plan.environments[launch.folder] = answer["environment"]
    try:
        plan.embedded_mpi = str(Path(embedded_mpi().library).resolve())
    except MissingToolError:
        plan.embedded_mpi = ""
    folders = [launch.folder for launch in plan.launches]
    plan.key = hash_value([plan.config, folders, not_found, plan.only, hash_sources([PACKAGE, TEMPLATES])])
    return plan, signatures


def _keep_cases(plan: Plan, wanted: list[str]) -> None:
    known = {case.case_id for launch in plan.launches for case in launch.cases}
    if absent := set(wanted) - known - {skipped.case.case_id for skipped in plan.skipped}:
        raise UsageError(f"the config has no case {', '.join(sorted(absent))}; cases.csv lists the ids")
    kept = ((launch, tuple(case for case in launch.cases if case.case_id in wanted)) for launch in plan.launches)
    plan.launches = [replace(launch, work=Cases(cases)) for launch, cases in kept if cases]
    plan.skipped = [skipped for skipped in plan.skipped if skipped.case.case_id in wanted]


def _probe(plan: Plan, places: list[int], site: Site, loaded: list[str]) -> list[tuple[Launch, Answer]]:
    """For launches that share their software and their nodes. Each comes back with its first node's answer."""
    launches = [plan.launches[place] for place in places]
    first = launches[0]
    needs = list(dict.fromkeys(_need(launch) for launch in launches))
    answers = site.ask(
        first.stack,
        first.placement,
        mpi=_mpi_question(launches),
        backends=needs,
        programs=list(dict.fromkeys(launch.work.words[0] for launch in launches if isinstance(launch.work, Command))),
        files=loaded,
        gloo_across_nodes=site.can_probe and any(map(_needs_gloo_across_nodes, launches)),
    )
    plan.hosts |= {answer["host"]: answer["hardware"] for answer in answers}
    probed = []
    for launch in launches:
        place = needs.index(_need(launch))
        plan.versions |= answers[0]["backends"][place]["versions"]
        found = [[site.identity(answer), *_under_test(launch, answer, place)] for answer in answers]
        launch = replace(_with_findings(launch, answers[0], place), placement=site.sized(launch.placement, answers[0]))
        if BACKENDS[launch.backend].world == "mpi" and not launch.mpi:
            tightest = min(answers, key=lambda answer: answer["shm_bytes"])
            launch = replace(
                launch, cannot_start=lack_of_shm(launch.local_ranks, tightest["host"], tightest["shm_bytes"])
            )
        probed.append((replace(launch, folder=_folder_name(launch, found)), answers[0]))
    return probed


def _need(launch: Launch) -> tuple[str, str, int]:
    return launch.backend, launch.soc, launch.local_ranks


def _needs_gloo_across_nodes(launch: Launch) -> bool:
    """Gloo is the side channel of every torch backend."""
    return BACKENDS[launch.backend].world == "torch" and launch.placement.nodes > 1 and launch.keeps_records


def _uses_mpi(launch: Launch) -> bool:
    return BACKENDS[launch.backend].world == "mpi" or launch.launcher == "mpiexec" or not launch.keeps_records


def _mpi_question(launches: list[Launch]) -> Any:
    first = launches[0]
    if not any(map(_uses_mpi, launches)):
        return None
    if not first.mpi:
        return "embedded"
    needs_launcher = any(launch.launcher == "mpiexec" for launch in launches)
    return {"launcher": first.stack.mpiexec, "library": first.stack.mpi_library, "needs_launcher": needs_launcher}


def _with_findings(launch: Launch, answer: Answer, place: int) -> Launch:
    stack, mpi = launch.stack, answer["mpi"]
    if _uses_mpi(launch):
        clash = mpi["clash"] if launch.launcher == "mpiexec" else ""
        stack = replace(stack, mpiexec=mpi["mpiexec"], mpi_library=mpi["library"], mpi_kind=mpi["kind"], clash=clash)
    return replace(
        launch, stack=stack, libraries={} if not launch.keeps_records else answer["backends"][place]["libraries"]
    )


def _under_test(launch: Launch, answer: Answer, place: int) -> list[object]:
    mpi_files = [answer["files"][answer["mpi"][name]] for name in ("mpiexec", "library")] if _uses_mpi(launch) else []
    program = answer["programs"][launch.work.words[0]] if isinstance(launch.work, Command) else ""
    return [answer["environment"], answer["backends"][place]["versions"], mpi_files, program]


def _folder_name(launch: Launch, found: object) -> str:
    parts = _SOURCES + _TORCH_SOURCES * (BACKENDS[launch.backend].world == "torch")
    sources = [_hash_path(PACKAGE / part) for part in parts + _TRAINING_SOURCES * (isinstance(launch.work, Training))]
    if isinstance(launch.work, Training) and (data := launch.work.settings["data"]):
        sources.append(_hash_path(Path(data)))
    # A build's folder is named by its sources and compiler; where the cache lies changes nothing.
    builds = {name: Path(path).parent.name for name, path in launch.libraries.items()}
    key = hash_value([launch.to_json() | {"libraries": builds}, found, sources])
    label = re.sub(r"[^A-Za-z0-9]+", "-", f"{launch.suite[:40]} {launch.backend} {launch.ranks}").strip("-")
    return f"{label}-{key}"


@cache
def _hash_path(path: Path) -> str:
    return hash_sources([path])
