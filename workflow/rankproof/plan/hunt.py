"""The config's `hunt`: what it may draw from, and its studies."""

from collections import defaultdict
from collections.abc import Mapping
from dataclasses import replace
from typing import Annotated, Any, ClassVar, Self

from pydantic import Field, model_validator

from rankproof.model.algorithms import Algorithm, offered_by
from rankproof.model.backends import BACKENDS
from rankproof.model.case import COMMUNICATORS, FORMS, PACINGS
from rankproof.model.collectives import EVERY_COLLECTIVE
from rankproof.model.elements import ELEMENTS, EVERY_OP
from rankproof.model.errors import UsageError
from rankproof.model.hashing import hash_value
from rankproof.model.launch import Launch
from rankproof.model.shapes import DISPLACEMENTS, PREDEFINED
from rankproof.model.shares import PATTERNS
from rankproof.model.study import Hunt
from rankproof.model.topologies import TOPOLOGIES
from rankproof.plan.algorithms import asked_algorithms, require_offered
from rankproof.plan.fields import Seconds
from rankproof.plan.suite import ALGORITHMS, LIBRARY, TYPE_NAMES, Suite, type_names

# In place of a suite's defaults. The first value of an axis is drawn most often.
_DEFAULTS: dict[str, Any] = {
    "name": "hunt",
    "backends": ["mpi"],
    "timeout": 10.0,
    "timing": 0.0,
    "collectives": list(EVERY_COLLECTIVE),
    "dtypes": list(ELEMENTS),
    "ops": [op for op in EVERY_OP if op != "avg"],  # MPI has none
    "roots": [0, 1, 2, -1],
    "groups": [[], [0, 2], [1, 2], [0, 2, 4], [1, 2, 3]],
    "offsets": [0, 1, 3],
    "shares": list(PATTERNS),
    "data": ["exact", "special"],
    "pacing": list(PACINGS),
    "forms": list(FORMS),
    "communicators": list(COMMUNICATORS),
    "topologies": list(TOPOLOGIES),
    "displacements": list(DISPLACEMENTS),
    **{key: list(TYPE_NAMES) for key in ("send_types", "recv_types")},
    **{key: [False, True] for key in ("in_place", "strided", "mixed_types")},
}
_RANKS, _RANKS_PER_NODE = [2, 3, 4, 5], [1, 2, 3]
_ONLY_FOR_SUITES = (
    "command",
    "pairwise",
    "repeats",
    "soak",
    "timing",
    "memory_budget",
    "restarts",
    "expect",
    "rounding",
)


class HuntSettings(Suite):
    """A suite's keys narrow it."""

    default_sizes: ClassVar = None

    time: Annotated[Seconds, Field(gt=0)] = 120.0  # type: ignore[assignment]  # to draw for, and no scheduler's limit
    """How long to draw cases, shared equally by the backends, MPIs and environments."""

    @property
    def minutes(self) -> None:
        return None

    @classmethod
    def default_of(cls, key: str) -> Any:
        return _DEFAULTS[key] if key in _DEFAULTS else super().default_of(key)

    @model_validator(mode="wrap")
    @classmethod
    def _with_wider_defaults(cls, given: Any, validate: Any) -> Self:
        if not isinstance(given, dict):
            raise ValueError("should be a mapping, such as {backends: [mpi], time: 10m}")
        values = cls.under_own_keys(given)
        if not values.keys() & {"ranks", "ranks_per_node"}:
            values |= {"ranks_per_node": _RANKS_PER_NODE} if "nodes" in values else {"ranks": _RANKS}
        hunt: Self = validate({"named": list(values)} | _DEFAULTS | values)
        if "algorithms" not in values:
            can_force = any(BACKENDS[backend].has_library_algorithms for backend in hunt.backends)
            hunt.algorithms = [*ALGORITHMS, LIBRARY] if can_force else list(ALGORITHMS)
        for key in _ONLY_FOR_SUITES:
            if getattr(hunt, key) != cls.default_of(key):
                raise ValueError(f"a hunt has no use for {key}; leave it out")
        return hunt


def space_of(hunt: HuntSettings, launch: Launch) -> dict[str, list[Any]]:
    """Each axis's values that the backend has."""
    spec = BACKENDS[launch.backend]

    def offered(key: str, values: list[Any], available: Any) -> list[Any]:
        if not (kept := [value for value in values if value in available]):
            raise UsageError(f"{hunt.name}: {spec.name} has none of its {key}")
        return kept

    def only_in_mpi(key: str, values: list[Any], plain: Any) -> list[Any]:
        return offered(key, values, values if spec.is_mpi else [plain])

    return {
        "collective": offered("collectives", hunt.collectives, spec.collectives),
        "dtype": offered("dtypes", hunt.dtypes, spec.dtypes),
        "op": offered("ops", hunt.ops, spec.ops),
        "form": offered("forms", hunt.forms, spec.forms),
        "strided": offered("strided", hunt.strided, [False, spec.world == "torch"]),
        "pacing": offered("pacing", hunt.pacing, PACINGS if spec.has_batches else PACINGS[:1]),
        "buffers": [kind for kind in hunt.buffers or () if kind in spec.buffers] or list(spec.buffers),
        "communicator": only_in_mpi("communicators", hunt.communicators, COMMUNICATORS[0]),
        "send_type": only_in_mpi("send_types", type_names(hunt.send_types), PREDEFINED),
        "recv_type": only_in_mpi("recv_types", type_names(hunt.recv_types), PREDEFINED),
        "displacements": only_in_mpi("displacements", hunt.displacements, DISPLACEMENTS[0]),
        "data": hunt.data,
        "mixed_types": hunt.mixed_types,
        "topology": hunt.topologies,
        "in_place": hunt.in_place,
        "shares": hunt.shares,
        "offset": hunt.offsets,
        "root": hunt.roots,
        "group": [group if len(group) < launch.ranks else [] for group in hunt.groups],
        "algorithm": hunt.algorithms,
        "bytes": hunt.sizes or [],
        "count": hunt.counts or [],
    }


def hunt_studies(hunt: HuntSettings, launches: list[Launch], offered: Mapping[str, list[Algorithm]]) -> list[Hunt]:
    """One for each stack and node count. They share the time equally. `offered` is by the name of the MPI."""
    alike: dict[str, list[Launch]] = defaultdict(list)
    for launch in launches:
        alike[repr(launch.case_axes | {"ranks": 0})].append(launch)
    every = [algorithm for launch in launches for algorithm in offered_by(launch.backend, launch.mpi, offered)]
    if LIBRARY not in hunt.algorithms and every:
        require_offered(hunt, every)
    studies = []
    for shapes in alike.values():
        first, seconds = shapes[0], hunt.time / len(alike)
        if not (runnable := sorted((each for each in shapes if not each.why_skipped), key=lambda each: each.ranks)):
            raise UsageError(f"{hunt.name}: {first.why_skipped}")
        can_force = "blocking" in hunt.forms and hunt.communicators != ["world"]
        forced = asked_algorithms(hunt, offered_by(first.backend, first.mpi, offered)) if can_force else []
        folder = f"hunt-{first.backend}-{hash_value([[each.folder for each in runnable], seconds, hunt.algorithms])}"
        in_folder = tuple(replace(launch, folder=folder) for launch in runnable)
        studies.append(Hunt(in_folder, folder, seconds, tuple(forced), hunt.runs_default_algorithm or not forced))
    return studies
