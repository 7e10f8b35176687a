"""A suite's cases, and why a backend cannot run some."""

from collections.abc import Iterator
from itertools import product
from typing import Any

from rankproof.model.backends import BACKENDS
from rankproof.model.case import Case
from rankproof.model.collectives import COLLECTIVES, Collective
from rankproof.model.dtypes import ITEMSIZE
from rankproof.model.launch import Launch
from rankproof.model.shares import pairing_rounds
from rankproof.plan.suite import Suite


def cases_of(suite: Suite, launch: Launch) -> Iterator[Case]:
    """An axis applies only where it means something: no op for a gather, no root for an all_reduce."""
    spec = BACKENDS[launch.backend]
    fixed: dict[str, Any] = {
        "backend": launch.backend,
        "ranks": launch.ranks,
        "soc": launch.soc,
        "nodes": launch.placement.nodes,
        "mpi": launch.mpi,
        "environment": launch.environment,
        "thread_level": launch.thread_level,
    }
    groups = [tuple(group) for group in suite.groups if max(group, default=0) < launch.ranks]
    for group, name in product(groups, suite.collectives):
        size = len(group) or launch.ranks
        fixed |= {"collective": name, "group": group if size < launch.ranks else ()}
        if name == "barrier":
            yield from (Case(**fixed, count=0, buffers=spec.buffers[0], pacing=pacing) for pacing in suite.pacing)
            continue
        collective = COLLECTIVES[name]
        known = ("auto", *spec.algorithms.get(name, ()))
        axes: dict[str, Any] = {
            "algorithm": [algorithm for algorithm in suite.algorithms if algorithm in known] or ["auto"],
            "buffers": [kind for kind in suite.buffers or () if kind in spec.buffers] or spec.buffers[:1],
            "data": suite.data,
            "op": suite.ops if collective.reduces else [""],
            "root": {root % size: None for root in suite.roots if -size <= root < size} if collective.rooted else [0],
            "in_place": suite.in_place,
            "offset": suite.offsets,
            "strided": suite.strided,
            "pacing": suite.pacing,
            "pairing": range(pairing_rounds(size)) if suite.pairwise else [None],
        }
        for dtype in suite.dtypes:
            extents = dict.fromkeys(_extents(suite, collective, size, ITEMSIZE[dtype]))
            for *values, (shares, count) in product(*axes.values(), extents):
                chosen: dict[str, Any] = dict(zip(axes, values, strict=True))
                yield Case(**fixed, **chosen, dtype=dtype, shares=shares, count=count)


def _extents(
    suite: Suite, collective: Collective, ranks: int, itemsize: int
) -> Iterator[tuple[str | tuple[int, ...], int]]:
    """Each (shares, elements of the whole array)."""
    if suite.counts:
        counts = [count * (ranks if collective.sharded else 1) for count in suite.counts]
    else:
        unit = ranks if collective.sharded and not collective.uneven else 1
        counts = [size // itemsize // unit * unit for size in suite.sizes or ()]
    for shares in suite.shares if collective.uneven else [""]:
        if isinstance(shares, str):
            yield from ((shares, count) for count in counts)
        elif len(shares) == ranks:
            yield tuple(shares), sum(shares)


def why_skipped(case: Case) -> str | None:
    spec = BACKENDS[case.backend]
    if case.collective not in spec.collectives:
        return f"{spec.name} has no {case.collective}"
    if case.strided and spec.world != "torch":
        return f"{spec.name} takes contiguous buffers only"
    if case.pacing == "back_to_back" and not spec.has_batches:
        return f"{spec.name} cannot make calls back to back: its ranks meet on the host within each"
    if case.in_place and case.collective == "all_to_all_v":
        return "all_to_all_v has no in-place form where send and receive counts differ"
    return spec.why_not_launched(case.ranks, case.nodes)


def unused_settings(suite: Suite, cases: list[Case]) -> Iterator[str]:
    """What the suite asks for and no case has: left unsaid, it would pass without having been tried."""
    sizes = {case.group_size for case in cases}
    for group in suite.groups:
        if max(group, default=0) >= max(suite.ranks):
            yield f"groups: {group} needs more than {max(suite.ranks)} ranks"
    kinds = [COLLECTIVES[name] for name in suite.collectives]
    if any(kind.uneven for kind in kinds):
        for shares in suite.shares:
            if isinstance(shares, list) and not any(case.shares == tuple(shares) for case in cases):
                yield f"shares: {shares} has {len(shares)} counts, and no group has {len(shares)} ranks"
    if any(kind.rooted for kind in kinds):
        largest = max(sizes, default=max(suite.ranks))
        yield from (f"roots: there is no rank {root}" for root in suite.roots if not -largest <= root < largest)
    if not {"auto", *(case.algorithm for case in cases)} & set(suite.algorithms):
        yield f"algorithms: none of its backends has {', '.join(suite.algorithms)} for its collectives"
    if suite.buffers and cases and not {case.buffers for case in cases} & set(suite.buffers):
        yield f"buffers: none of its backends has {suite.buffers[0]} buffers"
