"""Which cases mean something, and which of them a backend has. Suites and the hunt ask the same questions."""

from dataclasses import replace
from typing import Any

from rankproof.model.backends import BACKENDS
from rankproof.model.case import Case
from rankproof.model.collectives import EVERY_COLLECTIVE
from rankproof.model.elements import ELEMENTS, OPTIONAL_IN_MPI, USER_OPS, Kind, has_op
from rankproof.model.shapes import COLUMN, PREDEFINED
from rankproof.model.shares import unit_of
from rankproof.model.units import format_size

# For cases that the native checker cannot judge: each rank works out its own expected values in NumPy.
MOST_GENERAL_BYTES = 256 * 1024**2
MOST_GENERAL_TERMS = 2**28
_PRODUCT_DIGITS = 7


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
    return (None if case.is_plain else _why_not_judged(case)) or spec.why_not_launched(case.ranks, case.nodes)


def _why_not_judged(case: Case) -> str | None:
    digits = ELEMENTS[case.dtype].digits
    if case.op == "avg" or case.data == "random":
        return "avg and random data are checked only in plain cases"
    if case.dtype in OPTIONAL_IN_MPI and BACKENDS[case.backend].is_mpi:
        return f"MPI's optional {case.dtype} is checked only in plain cases"
    if case.op == "prod" and digits < _PRODUCT_DIGITS:
        return f"{case.dtype} is too narrow for an exact prod"
    if case.bytes > MOST_GENERAL_BYTES:
        return f"a case that is not plain has at most {format_size(MOST_GENERAL_BYTES)}"
    if case.op and case.count * case.group_size > MOST_GENERAL_TERMS:
        return f"a reduction that is not plain has at most {MOST_GENERAL_TERMS:,} elements on all its ranks together"
    return None
