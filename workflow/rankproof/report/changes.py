"""How the cases changed against the baseline."""

import re
from collections import defaultdict

import pandas as pd

from rankproof.analysis.rows import Row, records
from rankproof.report.charts import Axis, Plot, Trace, View
from rankproof.report.labels import labels_within_stack, stack_labels

_NOTABLE = ["REGRESSED", "NEW_FAILURE", "INCONCLUSIVE", "MISSING", "FIXED", "IMPROVED"]
_TIMED = ["IMPROVED", "SAME", "INCONCLUSIVE", "REGRESSED"]
_NUMBER = re.compile("[0-9]+")
_MOST_POINTS = 1000  # of each outcome


def change_rows(changes: pd.DataFrame) -> list[Row]:
    return records(changes.assign(label=labels_within_stack(changes), stack=stack_labels(changes)))


def notable_changes(comparison: pd.DataFrame) -> pd.DataFrame:
    """The worst outcome first, and within it the largest change. Of the inconclusive, those that look slower."""
    comparison = comparison[(comparison["outcome"] != "INCONCLUSIVE") | (comparison["change_low"] > 0)]
    order = comparison["outcome"].map({outcome: place for place, outcome in enumerate(_NOTABLE)})
    table = comparison.assign(order=order, size=-comparison["change"].abs())
    return table.dropna(subset="order").sort_values(["order", "size"], kind="stable")


def doubts(comparison: pd.DataFrame) -> list[tuple[str, int]]:
    """How to settle inconclusive cases. Of reasons that differ only in their numbers, the most demanding."""
    alike = defaultdict(list)
    for reason in comparison["reason"][comparison["outcome"] == "INCONCLUSIVE"]:
        alike[_NUMBER.sub("", reason)].append(reason)
    return [
        (max(set(reasons), key=lambda reason: [*map(int, _NUMBER.findall(reason))][::-1]), len(reasons))
        for reasons in sorted(alike.values(), key=len, reverse=True)
    ]


def change_views(comparison: pd.DataFrame) -> list[View]:
    timed = comparison[comparison["outcome"].isin(_TIMED)].dropna(subset="change").sort_values("change")
    timed = timed.assign(place=range(1, len(timed) + 1))
    traces = []
    for outcome in _TIMED:
        alike = timed[timed["outcome"] == outcome]
        # Thinned from the slow end, so that the worst case is always drawn.
        if rows := change_rows(alike.iloc[:: -(len(alike) // _MOST_POINTS + 1)]):
            x, y = [row["place"] for row in rows], [row["change"] for row in rows]
            notes = [f"{row['stack']} {row['label']}" for row in rows]
            interval = [(row["change_low"], row["change_high"]) for row in rows]
            traces.append(Trace(outcome, outcome, x, y, "points", notes=notes, interval=interval))
    axes = Axis("Cases, in order of change"), Axis("Change in time; up is slower", "%")
    return [View("", "", [Plot("Change of each case, with its confidence interval", *axes, traces)])] if traces else []
