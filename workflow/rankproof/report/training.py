"""Training runs in the order they are read in, and their curves."""

from collections import defaultdict
from math import ceil

import pandas as pd

from rankproof.analysis.rows import Row, records
from rankproof.model.common.phrases import counted
from rankproof.report.charts import Axis, Plot, Trace, View
from rankproof.report.labels import training_label

_MOST_CURVES = 10  # in a chart
_MOST_POINTS = 500  # in a curve
_FIRST_METRICS = ("loss", "hits@10", "mrr")
_METRICS_PER_VIEW = 3


def ranked_runs(training: pd.DataFrame) -> list[Row]:
    """Name by name, with a sweep's best trial first."""
    order = training.assign(place=training["name"].factorize()[0]).sort_values(["place", "trial_rank"], kind="stable")
    return [run | {"label": training_label(run)} for run in records(order)]


def curve_views(runs: list[Row], curves: pd.DataFrame) -> list[View]:
    of_run = curves.groupby("run_id").indices
    by_name = defaultdict(list)
    for run in (run for run in runs if run["run_id"] in of_run):
        by_name[run["name"]].append(run)
    views = []
    for name, members in by_name.items():
        for start in range(0, len(members), _MOST_CURVES):
            traces = defaultdict(list)
            shown = members[start : start + _MOST_CURVES]
            for style, run in enumerate(shown):
                label = f"{run['label']}, {counted(run['ranks'], 'rank')}"
                for metric, points in curves.iloc[of_run[run["run_id"]]].groupby("metric", sort=False):
                    # Counted from the end, so that the last epoch is always there.
                    kept = points.sort_values("epoch").iloc[:: -ceil(len(points) / _MOST_POINTS)].iloc[::-1]
                    traces[str(metric)].append(Trace(label, style, kept["epoch"].tolist(), kept["value"].tolist()))
            metrics = [metric for metric in dict.fromkeys([*_FIRST_METRICS, *traces]) if metric in traces]
            plots = [Plot(_title(metric), Axis("Epoch"), Axis(metric), traces[metric]) for metric in metrics]
            for first in range(0, len(plots), _METRICS_PER_VIEW):
                which = f"runs {start + 1} to {start + len(shown)}: " if len(members) > _MOST_CURVES else ""
                setting = which + ", ".join(metrics[first : first + _METRICS_PER_VIEW])
                views.append(View(name, setting, plots[first : first + _METRICS_PER_VIEW]))
    return views


def _title(metric: str) -> str:
    return "Training loss" if metric == "loss" else f"Validation {metric}"
