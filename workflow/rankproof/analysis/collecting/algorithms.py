"""Marking the cases whose forced algorithm the library does not confirm."""

import pandas as pd

from rankproof.model.calls.algorithms import offered_by
from rankproof.model.plan import Plan
from rankproof.model.status import Status

UNCONFIRMED = "requested, not confirmed"


def mark_unconfirmed(cases: pd.DataFrame, plan: Plan) -> pd.DataFrame:
    """A library may take another algorithm than the forced one, and not say so."""
    unsure = {
        (backend, mpi, each.collective, each.name)
        for backend, mpi in {(launch.backend, launch.mpi) for launch in plan.launches}
        for each in offered_by(backend, mpi, plan.algorithms)
        if not each.is_confirmed
    }
    if not unsure:
        return cases
    ran = ~cases["status"].isin([Status.SKIP, Status.NOT_RUN])
    marked = ran & pd.MultiIndex.from_frame(cases[["backend", "mpi", "collective", "algorithm"]]).isin(unsure)
    noted = (cases["reason"] + f"; algorithm {UNCONFIRMED}").str.removeprefix("; ")
    return cases.assign(reason=cases["reason"].mask(marked, noted))
