"""How the cases changed against the baseline."""

import pandas as pd

from rankproof.analysis.rows import Row, records
from rankproof.model.status import Doubt, Outcome
from rankproof.report.charts import Axis, Plot, Trace, View
from rankproof.report.labels import labels_within_target, target_labels

_NOTABLE = [
    Outcome.REGRESSED,
    Outcome.NEW_FAILURE,
    Outcome.INCONCLUSIVE,
    Outcome.MISSING,
    Outcome.FIXED,
    Outcome.IMPROVED,
]
_TIMED = [Outcome.IMPROVED, Outcome.SAME, Outcome.INCONCLUSIVE, Outcome.REGRESSED]
_OWN_ADVICE = ["", Doubt.UNLIKE_TIMERS, Doubt.NO_NEW_TIME]  # each reason names another remedy
_MOST_POINTS = 1000  # of each outcome


def change_rows(changes: pd.DataFrame) -> list[Row]:
    return records(changes.assign(label=labels_within_target(changes), target=target_labels(changes)))


def notable_changes(comparison: pd.DataFrame) -> pd.DataFrame:
    """The worst outcome first, and within it the largest change. Of the inconclusive, those that look slower."""
    comparison = comparison[(comparison["outcome"] != Outcome.INCONCLUSIVE) | (comparison["change_low"] > 0)]
    order = comparison["outcome"].map({outcome: place for place, outcome in enumerate(_NOTABLE)})
    table = comparison.assign(order=order, size=-comparison["change"].abs())
    return table.dropna(subset="order").sort_values(["order", "size"], kind="stable")


def doubts(comparison: pd.DataFrame) -> list[tuple[str, int]]:
    """How to settle inconclusive cases, and how many there are. For each kind of doubt, the most demanding advice."""
    table = comparison[comparison["outcome"] == Outcome.INCONCLUSIVE].sort_values("repeats_needed", ascending=False)
    kinds = table["reason"].where(table["doubt"].isin(_OWN_ADVICE), table["doubt"])
    advice = [(reasons.iloc[0], len(reasons)) for _, reasons in table["reason"].groupby(kinds)]
    return sorted(advice, key=lambda entry: -entry[1])


def change_views(comparison: pd.DataFrame) -> list[View]:
    timed = comparison[comparison["outcome"].isin(_TIMED)].dropna(subset="change").sort_values("change")
    timed = timed.assign(place=range(1, len(timed) + 1))
    traces = []
    for outcome in _TIMED:
        alike = timed[timed["outcome"] == outcome]
        # Thinned from the slow end, so that the worst case is always drawn.
        if rows := change_rows(alike.iloc[:: -(len(alike) // _MOST_POINTS + 1)]):
            x, y = [row["place"] for row in rows], [row["change"] for row in rows]
            notes = [f"{row['target']} {row['label']}" for row in rows]
            interval = [(row["change_low"], row["change_high"]) for row in rows]
            traces.append(Trace(outcome, outcome, x, y, "points", notes=notes, interval=interval))
    axes = Axis("Cases, in order of change"), Axis("Change in time; up is slower", "%")
    return [View("", "", [Plot("Change of each case, with its confidence interval", *axes, traces)])] if traces else []
