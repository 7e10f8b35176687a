"""Each case under the library's default, against the same case under each forced algorithm."""

from collections.abc import Collection
from dataclasses import fields

import pandas as pd

from rankproof.analysis import tables
from rankproof.model.algorithms import offered_by
from rankproof.model.case import Case
from rankproof.model.plan import Plan
from rankproof.model.status import BROKEN, Status

UNCONFIRMED = "requested, not confirmed"
SAME_CASE = [
    "suite",
    "bytes",
    *(axis.name for axis in fields(Case) if axis.name in tables.CASES.keys() - {"algorithm"}),
]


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


def against_default(cases: pd.DataFrame, untimed_suites: Collection[str]) -> pd.DataFrame:
    """The timed rows of forced algorithms, with the `default_us` and `default_id` of the same case under `auto`.

    An algorithm that went wrong in any case of a collective is no candidate for it.
    """
    rows = cases[(cases["backend"] == "mpi") & (cases["timer"] != "tool")]
    kind = ["mpi", "environment", "collective", "algorithm"]
    has_time = rows["time_us"].notna()  # a failure that has one only missed a floor
    broken = pd.MultiIndex.from_frame(rows.loc[rows["status"].isin(BROKEN) & ~has_time, kind])
    timed = has_time & ~rows["suite"].isin(untimed_suites) & ~rows["oversubscribed"] & (rows["injected"] == "")
    is_default = rows["algorithm"] == "auto"
    defaults = rows.loc[timed & is_default, [*SAME_CASE, "time_us", "case_id"]]
    forced = rows[timed & ~is_default & ~pd.MultiIndex.from_frame(rows[kind]).isin(broken)]
    return forced.merge(defaults.rename(columns={"time_us": "default_us", "case_id": "default_id"}), on=SAME_CASE)


def slow_defaults(timed: pd.DataFrame, threshold: float) -> pd.DataFrame:
    """Of `against_default`: the best row of each case whose default is `slower` by more than the threshold."""
    best = timed.sort_values("time_us").drop_duplicates(["suite", "default_id"])
    best = best.assign(slower=best["default_us"] / best["time_us"] - 1)
    return best[best["slower"] > threshold].sort_values("slower", ascending=False)
