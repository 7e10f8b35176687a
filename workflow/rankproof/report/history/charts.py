"""Each family of cases over the runs. A family is the cases that differ only in size."""

from collections import Counter, defaultdict

import numpy as np

from rankproof.analysis.comparing.noise import Floats
from rankproof.analysis.comparing.timers import timer_name
from rankproof.analysis.history.steps import Step
from rankproof.analysis.history.trend import History
from rankproof.analysis.rows import Row, label_rows, positions_by, records
from rankproof.model.axes import AXES
from rankproof.model.common.phrases import describe_axes
from rankproof.model.common.units import format_size
from rankproof.model.status import Outcome
from rankproof.report.charts import Axis, Plot, Trace, View, three_digits
from rankproof.report.labels import TARGET_AXES, target_labels
from rankproof.report.text import percent

_MOST_POINTS = 500_000
_FIRST_RUNS = 10  # whose median is a line's zero, unless it steps sooner
_TIME = Axis("Time of a call, lower is better", "µs", log=True)
_CHANGE = Axis("Change in time; up is slower", "%")


class TrendCharts:
    def __init__(self, history: History) -> None:
        series = history.series
        cases = series.cases
        axes = label_rows(cases, [axis for axis in AXES if axis not in TARGET_AXES], describe_axes)
        setting = (target_labels(cases) + ", " + axes).map(lambda label: label.strip(", "))
        named = cases[["suite", "bytes"]].assign(topic=cases["collective"].replace("", "unknown"), setting=setting)
        lines = series.timed.join(named, on="case")
        self._lines, self._times = records(lines), series.times
        self._along = Axis("Run", labels=[run.name for run in history.runs])
        self._steps: dict[int, list[Step]] = defaultdict(list)
        for step in (step for event in history.events for step in event.steps):
            self._steps[step.row].append(step)
        self.families = [rows.tolist() for rows in positions_by(lines, ["topic", "setting"])]

    def view_of(self, step: Step) -> tuple[str, str]:
        return self._lines[step.row]["topic"], self._lines[step.row]["setting"]

    def views(self) -> list[View]:
        """As many families as a page can carry, those with the latest steps first."""
        views: list[View] = []
        points_left = _MOST_POINTS
        for rows in sorted(self.families, key=self._latest_step, reverse=True):
            points_left -= int(np.isfinite(self._times[rows]).sum())
            if views and points_left < 0:
                break
            views.append(self._view(sorted(rows, key=lambda row: self._lines[row]["bytes"] or 0)))
        return views

    def _latest_step(self, rows: list[int]) -> tuple[int, int]:
        runs = [step.run for row in rows for step in self._steps[row]]
        return max(runs, default=0), len(runs)

    def _view(self, rows: list[int]) -> View:
        lines = [self._lines[row] for row in rows]
        names, times = _names(lines), self._times[rows]
        changes = times / np.array([[self._first_level(row)] for row in rows]) - 1
        plots = [
            Plot("Against its first runs", self._along, _CHANGE, self._traces(rows, names, changes.round(3))),
            Plot("Time", self._along, _TIME, self._traces(rows, names, three_digits(times))),
        ]
        return View(lines[0]["topic"], lines[0]["setting"], plots)

    def _first_level(self, row: int) -> float:
        times = self._times[row, : min((step.run for step in self._steps[row]), default=None)]
        return float(np.median(times[np.isfinite(times)][:_FIRST_RUNS]))

    def _traces(self, rows: list[int], names: list[str], values: Floats) -> list[Trace]:
        traces, marks = [], defaultdict(list)
        for style, (row, name, line) in enumerate(zip(rows, names, values, strict=True)):
            runs = np.flatnonzero(np.isfinite(line))
            traces.append(Trace(name, style, runs.tolist(), line[runs].tolist()))
            for step in self._steps[row]:
                marks[step.change > 0].append((step.run, float(line[step.run]), f"{name}: {percent(step.change, '+')}"))
        for slower, points in marks.items():
            x, y, notes = zip(*points, strict=True)
            name, outcome = ("step to slower", Outcome.REGRESSED) if slower else ("step to faster", Outcome.IMPROVED)
            traces.append(Trace(name, outcome, x, y, "points", notes=notes))
        return traces


def _names(lines: list[Row]) -> list[str]:
    """The size; and where several lines have it, what tells them apart."""
    timers = Counter(line["case"] for line in lines)
    cases = Counter(size for size, _ in {(line["bytes"], line["case"]) for line in lines})
    names = []
    for line in lines:
        size = "no size" if line["bytes"] is None else format_size(line["bytes"])
        timer = f"timer: {timer_name(line)}" if timers[line["case"]] > 1 else ""
        names.append(" · ".join(filter(None, [size, line["suite"] if cases[line["bytes"]] > 1 else "", timer])))
    return names
