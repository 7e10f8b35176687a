"""Each rank's time and arrival against size, and the time between each pair of ranks."""

import math
from collections.abc import Iterator

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from rankproof.analysis.judging.stragglers import JOB, Suspect, link_times
from rankproof.analysis.results import Results
from rankproof.analysis.rows import Row, case_places, label_rows, numbers_of, positions_by, positions_of, records
from rankproof.analysis.tables import KEY
from rankproof.model.common.phrases import describe_axes
from rankproof.model.common.units import format_size
from rankproof.report.charts import Axis, HeatMap, View, three_digits
from rankproof.report.headline import VIEW_AXES
from rankproof.report.labels import target_label

# What a page carries of each kind of map, besides the first.
_MOST_CELLS = 200_000
_MOST_VIEWS = 300
_MOST_RANKS, _BLOCKS = 1024, 256  # a map of more ranks has a row for each block, which is thick enough to see
_CROWDED = " (oversubscribed)"
_SIZE = Axis("Size of the whole array", "bytes")
_PEER = Axis("Peer", "ranks")


def rank_views(results: Results, timed: pd.DataFrame, suspects: list[Suspect]) -> list[View]:
    """Those with a suspect come first, then those with a core for each of the most ranks."""
    ranks, cases = results.ranks, timed[timed["ranks"].fillna(0) > 1].dropna(subset="bytes").drop_duplicates(KEY)
    cases = cases.set_axis(pd.Index(case_places(results.cases, cases)))
    unshown = len(results.cases)
    is_shown = ranks["time_us"].notna() & (results.case_of_rank >= 0)
    of_case = positions_of(np.where(is_shown, results.case_of_rank, unshown), unshown + 1)
    rank, time_us, late_us = ranks["rank"].to_numpy(int), numbers_of(ranks["time_us"]), numbers_of(ranks["late_us"])
    cases = cases[np.array([len(of_case[number]) > 0 for number in cases.index], bool)]
    accused = {suspect.launch for suspect in suspects}
    cases = cases.assign(
        cleared=[job not in accused for job in cases[JOB].itertuples(index=False, name=None)],
        axes=label_rows(cases, VIEW_AXES, describe_axes),
    ).sort_values(["cleared", "oversubscribed", "ranks"], ascending=[True, True, False], kind="stable")
    sizes = cases["bytes"].to_numpy(int)
    described = records(cases[[*JOB, "series", "collective", "axes", "oversubscribed"]])

    def views() -> Iterator[View]:
        for places in positions_by(cases, ["suite", "series", "collective", "axes"]):
            places = places[np.argsort(sizes[places], kind="stable")]
            case, members = described[places[0]], [of_case[number] for number in cases.index[places]]
            chosen = np.concatenate(members)
            column = np.repeat(np.arange(len(members)), [len(member) for member in members])
            names, row = np.unique(rank[chosen], return_inverse=True)
            step = _step(len(names))
            frame, note = (_SIZE, sizes[places].tolist(), names[::step].tolist()), _blocks_note(step)
            times, late = (_grid(row // step, column, figure[chosen]) for figure in (time_us, late_us))
            typical = np.nanmedian(_grid(row, column, time_us[chosen]), 0).tolist()
            charts = [HeatMap(f"Time of a call, against the median rank{note}", *frame, times, typical)]
            if not np.isnan(late).all():
                charts.append(HeatMap(f"Arrival after the first rank{note}", *frame, late))
            crowded = _CROWDED if case["oversubscribed"] else ""
            yield View(
                f"{case['suite']}: {case['series']}",
                f"{case['collective']}, {case['axes']}{crowded}",
                charts,
                _launch_of(case),
            )

    return _within_budget(views())


def link_views(results: Results) -> list[View]:
    if (links := link_times(results)).empty:
        return []
    kinds = results.cases.iloc[links["case"].unique()].assign(case=links["case"].unique())
    kinds = kinds.sort_values("bytes", ascending=False, kind="stable")

    def views() -> Iterator[View]:
        for places in positions_by(kinds, [*JOB, "bytes"]):
            pairs = links[links["case"].isin(kinds["case"].iloc[places])]
            (first,) = records(kinds.iloc[places[:1]])
            ends, names = pd.factorize(pairs[["rank", "peer"]].to_numpy(int).ravel(), sort=True)
            step, time_us = _step(len(names)), numbers_of(pairs["time_us"])
            row, column = ends.reshape(-1, 2).T // step
            times, shown = _grid(row, column, time_us), names[::step].tolist()
            typical = [float(np.nanmedian(three_digits(time_us).astype(np.float32)))]
            title = f"{'Shortest time' if first['oversubscribed'] else 'Time'} with a peer, against the median pair"
            chart = HeatMap(title + _blocks_note(step), _PEER, shown, shown, times, typical * times.shape[1])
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


def _step(ranks: int) -> int:
    """How many ranks share a row."""
    return 1 if ranks <= _MOST_RANKS else math.ceil(ranks / _BLOCKS)


def _blocks_note(step: int) -> str:
    return f" (the longest of {step} ranks, from the one named)" if step > 1 else ""


def _grid(row: NDArray[np.intp], column: NDArray[np.intp], times: NDArray[np.float64]) -> NDArray[np.float32]:
    """A cell that has several times shows the longest."""
    grid = np.full((row.max() + 1, column.max() + 1), np.nan, np.float32)
    np.fmax.at(grid, (row, column), three_digits(times).astype(np.float32))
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
