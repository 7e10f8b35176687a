"""The algorithm to set for each collective, as finely as the library's settings can tell cases apart."""

import math
from collections import defaultdict
from itertools import pairwise
from statistics import geometric_mean
from typing import NamedTuple

import pandas as pd

from rankproof.analysis.rows import Row, records
from rankproof.model.algorithms import Algorithm
from rankproof.model.mpi_kinds import INTEL_MPI, MPICH

_ONE_BUFFER = ("all_reduce", "broadcast", "reduce")  # whose message size can mean only one thing


class Choice(NamedTuple):
    algorithm: Algorithm
    ranks: int  # 0 for any number
    start: int  # the message size in bytes, as the library counts it
    stop: float  # the first size that it is not for; may be infinite


def choose(timed: pd.DataFrame, offered: list[Algorithm], threshold: float) -> list[Choice]:
    """`timed` is `against_default` for one stack. A size stands for those up to the next, or its double."""
    library = offered[0].library
    named = {(each.collective, each.name): each for each in offered}
    cells: dict[tuple[str, int], dict[int | None, list[Row]]] = defaultdict(lambda: defaultdict(list))
    for row in records(timed[timed["group"] == ""]):
        cells[row["collective"], 0 if library == MPICH else row["ranks"]][_message_size(library, row)].append(row)
    choices = []
    for (collective, ranks), by_size in sorted(cells.items()):
        sizes = sorted(size for size in by_size if size is not None)
        stops = dict(pairwise([*sizes, 2 * sizes[-1] + 1])) if sizes else {}
        for size in sorted(by_size, key=lambda size: size or 0):
            if best := _best(by_size[size], threshold):
                span = (0, math.inf) if size is None else (size, stops[size])
                choices.append(Choice(named[collective, best], ranks, *span))
    return choices


def _message_size(library: str, row: Row) -> int | None:
    """None where one choice must serve every size."""
    collective = row["collective"]
    if library == MPICH or collective in ("all_to_all_v", "barrier"):
        return None
    if library == INTEL_MPI and collective not in _ONE_BUFFER:
        return None
    return int(row["bytes"] // row["ranks"] if collective == "all_gather_v" else row["bytes"])


def _best(rows: list[Row], threshold: float) -> str | None:
    """It must have run in all these cases, gain over them all, and lose in none."""
    speed_ups = defaultdict(list)
    for row in rows:
        speed_ups[row["algorithm"]].append(row["default_us"] / row["time_us"])
    cases = len({(row["suite"], row["default_id"]) for row in rows})
    means = {
        name: geometric_mean(each)
        for name, each in speed_ups.items()
        if len(each) == cases and min(each) * (1 + threshold) >= 1
    }
    return max((name for name, mean in means.items() if mean > 1 + threshold), key=means.__getitem__, default=None)
