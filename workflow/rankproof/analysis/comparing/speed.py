"""IMPROVED, SAME, REGRESSED or INCONCLUSIVE, for cases that were timed on both sides."""

import numpy as np
import pandas as pd

from rankproof.analysis.comparing.noise import Floats, Shifts, estimate_shifts
from rankproof.model.status import MOST_REPEATS, USUAL_REPEATS, Doubt, Outcome

_POOL = ["backend", "soc", "mpi", "environment", "ranks", "nodes"]
_ADVICE = ["reason", "doubt", "repeats_needed"]
_SIZE_BANDS = [16 << 10, 1 << 20]  # latency, caches and memory are noisy in different ways

# A machine can hold one of two speeds for a whole launch. With fewer launches than this in all, the sides may well
# have drawn one each, so only a change larger than any such flip counts.
_ENOUGH_LAUNCHES = 6
_BEYOND_A_FLIP = np.log(4)


def judge_speeds(cases: pd.DataFrame, old: Floats, new: Floats, threshold: float) -> pd.DataFrame:
    """The comparison's cells for each case, from its row of times (one per launch) in `old` and in `new`."""
    old_launches, new_launches = np.isfinite(old).sum(axis=1), np.isfinite(new).sum(axis=1)
    judged = pd.DataFrame(
        {"outcome": str(Outcome.INCONCLUSIVE), "change_low": np.nan, "change_high": np.nan}, index=cases.index
    )
    # Geometric means, so that the two times give the change that stands beside them.
    old_us, new_us = (np.exp(np.nanmean(np.log(side), axis=1)) for side in (old, new))
    judged = judged.assign(old_time_us=old_us.round(6), new_time_us=new_us.round(6), change=new_us / old_us - 1)
    judged["reason"] = [
        f"too few repeats to know the noise ({before} in the baseline, {now} now); {_remedy(USUAL_REPEATS)}"
        for before, now in zip(old_launches, new_launches, strict=True)
    ]
    judged = judged.assign(doubt=str(Doubt.FEW_REPEATS), repeats_needed=float(USUAL_REPEATS))
    launches = old_launches + new_launches
    if not (repeated := launches > 2).any():
        return judged

    bands = np.digitize(cases["bytes"].fillna(0).to_numpy(float), _SIZE_BANDS)
    pools = cases.assign(band=bands)[repeated].groupby([*_POOL, "band"], dropna=False).ngroup()
    shifts = estimate_shifts(old[repeated], new[repeated], map(np.asarray, pools.groupby(pools).indices.values()))
    enough = launches[repeated] >= _ENOUGH_LAUNCHES
    outcomes = _outcomes(shifts, enough, threshold)
    advice = judged.loc[repeated, _ADVICE].to_numpy(object)
    advice[outcomes != Outcome.INCONCLUSIVE] = "", "", np.nan
    for row in np.flatnonzero((outcomes == Outcome.INCONCLUSIVE) & enough):
        advice[row] = _how_to_settle(shifts, int(row), launches[repeated][row] / 2, threshold)
    for row in np.flatnonzero((outcomes == Outcome.REGRESSED) | (outcomes == Outcome.IMPROVED)):
        advice[row, 0] = f"the time changed by {np.expm1(shifts.shift[row]):+.1%}"
    judged.loc[repeated, "outcome"] = outcomes
    for name, column in zip(_ADVICE, advice.T, strict=True):
        judged.loc[repeated, name] = column.tolist()
    judged.loc[repeated, "change_low"] = np.expm1(shifts.shift - shifts.margin)
    judged.loc[repeated, "change_high"] = np.expm1(shifts.shift + shifts.margin)
    return judged


def _outcomes(shifts: Shifts, enough: np.ndarray, threshold: float) -> np.ndarray:
    matters = np.log1p(threshold)
    certain = np.maximum(shifts.alarm, np.where(enough, matters, max(matters, _BEYOND_A_FLIP)))
    bounded = np.abs(shifts.shift) + shifts.margin < np.log1p(2 * threshold)
    return np.select(
        [shifts.shift > certain, shifts.shift < -certain, enough & bounded & (shifts.shift < matters)],
        [Outcome.REGRESSED, Outcome.IMPROVED, Outcome.SAME],
        Outcome.INCONCLUSIVE,
    )


def _how_to_settle(shifts: Shifts, row: int, repeats: float, threshold: float) -> tuple[str, str, float]:
    """Margins shrink with the root of the repeats: until a change of this size is certain, or one is ruled out."""
    shift, matters = abs(shifts.shift[row]), np.log1p(threshold)
    too_wide = shifts.alarm[row] / shift if shift > matters else shifts.margin[row] / matters
    needed = int(np.ceil(repeats * max(too_wide**2, 1.5)))
    reason = f"launches vary by {np.expm1(shifts.noise[row]):.0%}, too much to tell; {_remedy(needed)}"
    if shifts.shift[row] - shifts.margin[row] > matters:  # clear on its own, but not as the worst of many cases
        return f"looks slower, but {reason}", Doubt.LOOKS_SLOWER, needed
    return f"{reason}, or raise the threshold", Doubt.NOISE if needed <= MOST_REPEATS else Doubt.NOISY_MACHINE, needed


def _remedy(repeats: int) -> str:
    return f"run both with `repeats: {repeats}`" if repeats <= MOST_REPEATS else "use `versus`, or a quieter machine"
