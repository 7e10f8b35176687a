"""Each rank's time and arrival against size, and the time between each pair of ranks."""

from collections.abc import Iterator

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from rankproof.analysis.judging.stragglers import JOB, Suspect, link_times
from rankproof.analysis.results import Results
from rankproof.analysis.rows import Row, cells, label_rows, positions_by, records
from rankproof.model.phrases import describe_axes
from rankproof.model.units import format_size
from rankproof.report.charts import Axis, HeatMap, View, three_digits
from rankproof.report.headline import VIEW_AXES
from rankproof.report.labels import target_label

# What a page carries of each kind of map, besides the first.
_MOST_CELLS = 200_000
_MOST_VIEWS = 300
_CROWDED = " (oversubscribed)"
_SIZE = Axis("Size of the whole array", "bytes")


def rank_views(timed: pd.DataFrame, ranks: pd.DataFrame, suspects: list[Suspect]) -> list[View]:
    """Those with a suspect come first, then those with a core for each of the most ranks."""
    key = ["suite", "case_id"]
    cases = timed[timed["ranks"].fillna(0) > 1].dropna(subset="bytes").drop_duplicates(key).reset_index(drop=True)
    rows = ranks[[*key, "rank", "time_us", "late_us"]].dropna(subset="time_us")
    rows = rows.merge(cases[key].assign(case=cases.index), on=key)
    cases = cases[cases.index.isin(rows["case"])]
    accused = {suspect.launch for suspect in suspects}
    cases = cases.assign(
        cleared=[job not in accused for job in cases[JOB].itertuples(index=False, name=None)],
        axes=label_rows(cases, VIEW_AXES, describe_axes),
    ).sort_values(["cleared", "oversubscribed", "ranks"], ascending=[True, True, False], kind="stable")
    of_case = rows.groupby("case").indices

    def views() -> Iterator[View]:
        for places in positions_by(cases, ["suite", "series", "collective", "axes"]):
            sizes = cases.iloc[places].sort_values("bytes")
            (case,) = records(sizes[[*JOB, "series", "collective", "axes", "oversubscribed"]].head(1))
            members = [of_case[number] for number in sizes.index]
            chosen = rows.iloc[np.concatenate(members)]
            column = np.repeat(np.arange(len(members)), [len(member) for member in members])
            names, row = np.unique(chosen["rank"].to_numpy(int), return_inverse=True)
            times, late = (_grid(row, column, chosen[figure]) for figure in ("time_us", "late_us"))
            frame = _SIZE, cells(sizes["bytes"]), names.tolist()
            charts = [
                HeatMap("Time of a call, against the median rank", *frame, times, np.nanmedian(times, 0).tolist())
            ]
            if not np.isnan(late).all():
                charts.append(HeatMap("Arrival after the first rank", *frame, late))
            crowded = _CROWDED if case["oversubscribed"] else ""
            yield View(
                f"{case['suite']}: {case['series']}",
                f"{case['collective']}, {case['axes']}{crowded}",
                charts,
                _launch_of(case),
            )

    return _within_budget(views())


def link_views(results: Results) -> list[View]:
    links = link_times(results).sort_values("bytes", ascending=False, kind="stable")

    def views() -> Iterator[View]:
        for places in positions_by(links, [*JOB, "bytes"]):
            pairs = links.iloc[places]
            (first,) = records(pairs.head(1))
            names, ends = np.unique(pairs[["rank", "peer"]].to_numpy(int), return_inverse=True)
            row, column = ends.reshape(-1, 2).T
            times = _grid(row, column, pairs["time_us"])
            typical = [float(np.nanmedian(times))] * times.shape[1]
            title = f"{'Shortest time' if first['oversubscribed'] else 'Time'} with a peer, against the median pair"
            chart = HeatMap(title, Axis("Peer", "ranks"), names.tolist(), names.tolist(), times, typical)
            setting = (
                f"{format_size(first['bytes'])}, {first['ranks']} ranks{_CROWDED if first['oversubscribed'] else ''}"
            )
            yield View(f"{first['suite']}: {target_label(first)}", setting, [chart], _launch_of(first))

    return _within_budget(views())


def suspect_view(suspect: Suspect, views: dict[str, list[View]]) -> tuple[str, list[str]] | None:
    """The card that shows it, and the topic and setting there."""
    card = "links" if len(suspect.accused) > 1 else "ranks"
    own = (view for view in views[card] if view.launch == suspect.launch)
    return next(((card, [view.topic, view.setting]) for view in own), None)


def _launch_of(row: Row) -> tuple[object, ...]:
    return tuple(row[axis] for axis in JOB)


def _grid(row: NDArray[np.intp], column: NDArray[np.intp], times: pd.Series) -> NDArray[np.float32]:
    grid = np.full((row.max() + 1, column.max() + 1), np.nan, np.float32)
    grid[row, column] = three_digits(times.to_numpy(float))
    return grid


def _within_budget(views: Iterator[View]) -> list[View]:
    kept: list[View] = []
    cells_left = _MOST_CELLS
    for view in views:
        cells_left -= sum(chart.times.size for chart in view.charts if isinstance(chart, HeatMap))
        if kept and (cells_left < 0 or len(kept) == _MOST_VIEWS):
            break
        kept.append(view)
    return kept
