"""The cases and ranks whose memory kept growing."""

import numpy as np
import pandas as pd

from rankproof.analysis.results import Results
from rankproof.analysis.rows import Positions
from rankproof.analysis.tables import KEY


def leak_count(results: Results) -> int:
    return int((results.ranks["leak_bytes"] > 0).sum())


def largest_leaks(results: Results, most: int) -> pd.DataFrame:
    """A row for each case and rank, the largest growth first."""
    return _with_cases(results, _leaking_rows(results)[:most])


def leaking_cases(results: Results) -> pd.DataFrame:
    """The largest leak of each case, the largest first."""
    rows = _leaking_rows(results)
    if not len(rows):  # which spares finding the case of every rank
        return _with_cases(results, rows)
    return _with_cases(results, rows[~pd.Index(results.case_of_rank[rows]).duplicated()])


def _leaking_rows(results: Results) -> Positions:
    leaked = results.ranks["leak_bytes"].to_numpy(np.int64, na_value=0)
    rows = np.flatnonzero(leaked > 0)
    return rows[np.argsort(-leaked[rows], kind="stable")]


def _with_cases(results: Results, rows: Positions) -> pd.DataFrame:
    return results.ranks[[*KEY, "rank", "host", "leak_bytes"]].iloc[rows].merge(results.cases, on=KEY)
