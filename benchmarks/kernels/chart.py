"""Time against size, and the lead over the fastest MPI, for each collective."""

from pathlib import Path

import pandas as pd
from plotly.subplots import make_subplots

from benchmarks.kernels.figures import BUFFERS, TARGETS, against_fastest, size_label

COLOURS = {
    "registered": "#0072b2",
    "ordinary": "#56b4e9",
    "MPICH": "#e69f00",
    "Open MPI": "#d55e00",
    "Intel MPI": "#cc79a7",
    "copy": "#777777",
}
LABELS = {"registered": "host, registered buffers", "ordinary": "host, ordinary buffers", "copy": "plain copy"}


def write_chart(times: pd.DataFrame, title: str, path: Path) -> None:
    figure = make_subplots(2, len(TARGETS), column_titles=list(TARGETS), shared_xaxes=True, shared_yaxes=True)

    def draw(name: str, values: pd.Series, row: int, column: int, **extra: object) -> None:
        style = {"name": LABELS.get(name, name), "legendgroup": name, "line_color": COLOURS[name], "mode": "lines"}
        figure.add_scatter(
            x=values.index, y=values, row=row, col=column, showlegend=row == column == 1, **style, **extra
        )

    for column, collective in enumerate(TARGETS, start=1):
        launches = times.loc[collective]
        for name in (*BUFFERS, "copy"):
            draw(name, launches[name].groupby("bytes").median(), 1, column)
        for library, values in launches["mpi"].groupby("library"):
            draw(library, values.groupby("bytes").median(), 1, column)
        for kind in BUFFERS:
            lead = against_fastest(times, kind).loc[collective]
            spread = {"array": lead.high - lead.ratio, "arrayminus": lead.ratio - lead.low, "thickness": 1, "width": 0}
            draw(kind, lead.ratio, 2, column, error_y=spread)
    ticks = times.index.unique("bytes")[::4]
    figure.add_hline(1, row=2, line_dash="dot")
    figure.update_xaxes(type="log", tickvals=ticks, ticktext=list(map(size_label, ticks)))
    figure.update_yaxes(type="log")
    figure.update_yaxes(title="time, us", row=1, col=1)
    figure.update_yaxes(title="lead over the fastest MPI", row=2, col=1)
    figure.update_layout(title=title, template="plotly_white", height=800)
    figure.write_html(path)
