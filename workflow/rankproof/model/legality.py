"""Which cases mean something, and which of them a backend has. Suites and the hunt ask the same questions."""

from dataclasses import replace
from typing import Any

from rankproof.model.backends import BACKENDS
from rankproof.model.case import Case
from rankproof.model.collectives import EVERY_COLLECTIVE
from rankproof.model.dtypes import DTYPES
from rankproof.model.elements import ELEMENTS, USER_OPS, Kind, has_op
from rankproof.model.shapes import COLUMN, PREDEFINED
from rankproof.model.shares import unit_of


def meaningful(case: Case) -> Case:
    """With each axis that means nothing for its collective at its default, and a count that its types divide."""
    collective, name = EVERY_COLLECTIVE[case.collective], case.collective
    is_used = {
        "op": collective.reduces,
        "root": collective.rooted,
        "shares": collective.uneven,
        "topology": collective.between_neighbors,
        "displacements": collective.uneven and not collective.reduces,
        "recv_type": not collective.reduces,
        "send_type": collective.reduces or collective.rooted or case.mixed_types or not case.in_place,
        "mixed_types": not collective.reduces and case.send_type != case.recv_type,
    }
    unused = [axis for axis, used in is_used.items() if not used]
    if name == "barrier":
        unused += ["dtype", "send_type", "recv_type", "mixed_types", "in_place", "offset", "strided", "data"]
    changes: dict[str, Any] = {
        axis: getattr(Case, axis) for axis in unused if getattr(case, axis) != getattr(Case, axis)
    }
    if changes:
        return meaningful(replace(case, **changes))
    unit = unit_of(case) * (case.group_size if collective.sharded and not collective.uneven else 1)
    count = 0 if name == "barrier" else case.count // unit * unit
    return case if count == case.count or isinstance(case.shares, tuple) else replace(case, count=count)


def why_undefined(case: Case) -> str | None:
    """Why no library has to give a result."""
    collective, types = EVERY_COLLECTIVE[case.collective], (case.send_type, case.recv_type)
    if case.op and not has_op(case.dtype, case.op):
        return f"{case.dtype} has no {case.op}"
    if case.op and case.send_type != PREDEFINED and case.op not in USER_OPS:
        return "a predefined op takes no derived type"
    if COLUMN in types and collective.uneven:
        return "a column holds a whole block, so all blocks must be equally long"
    if isinstance(case.shares, tuple) and any(count % unit_of(case) for count in case.shares):
        return f"every share must be a multiple of the {unit_of(case)} elements that its types hold"
    if case.in_place and collective.between_neighbors:
        return "a neighbourhood collective has no in-place form"
    if case.form == "persistent" and case.collective == "send_recv" and case.backend == "mpi":
        return "send_recv has no persistent form"
    if case.data == "special" and (ELEMENTS[case.dtype].kind != Kind.FLOAT or case.dtype.startswith("float8")):
        return f"{case.dtype} has no special values"
    if case.communicator == "world" and (case.group or case.algorithm != "auto"):
        return "a subgroup or a forced algorithm needs a communicator of its own"
    if case.algorithm != "auto" and case.form != "blocking" and case.backend == "mpi":
        return "an MPI library's algorithms are those of its blocking calls"
    return None


def why_lacking(case: Case) -> str | None:
    """Why this backend cannot run the case, or why we cannot judge it. A rank may find more reasons."""
    spec = BACKENDS[case.backend]
    offered = ((case.collective, spec.collectives), (case.dtype, spec.dtypes), (case.op, ("", *spec.ops)))
    if lacking := next((value for value, values in offered if value not in values), None):
        return f"{spec.name} has no {lacking}"
    if case.form not in spec.forms:
        return f"{spec.name} has no {case.form} calls"
    if case.strided and spec.world != "torch":
        return f"{spec.name} takes contiguous buffers only"
    if case.pacing == "back_to_back" and not spec.has_batches:
        return f"{spec.name} cannot make calls back to back: its ranks meet on the host within each"
    if not spec.is_mpi and (case.is_spread or case.communicator != "split"):
        return f"{spec.name} has no derived types, displacements or kinds of communicator"
    if not spec.is_mpi and case.in_place and case.collective == "all_to_all_v":
        return "all_to_all_v has no in-place form where send and receive counts differ"
    if case.op == "avg" and (case.dtype not in DTYPES or case.data == "special" or case.collective.endswith("scan")):
        return f"avg is checked only in {', '.join(DTYPES)}, without special values and not in a scan"
    return spec.why_not_launched(case.ranks, case.nodes)
