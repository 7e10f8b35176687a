"""Where the memory goes: the payload against each overhead."""

import numpy as np
import pandas as pd

from rankproof.analysis.results import Results
from rankproof.analysis.rows import label_rows, positions_by, records
from rankproof.model.common.phrases import counted
from rankproof.report.charts import Axis, Plot, Trace, View
from rankproof.report.labels import labels_within_target, target_labels

_OVERHEADS = {
    "startup": "Start-up",
    "communicator": "Communicator",
    "allocation": "Allocation beyond the payload",
    "first_call": "First collective",
    "growth": "Growth over repeats",
}
_STYLES = (0, 5, 2, 3, 1, 4)  # the payload, then the overheads; start-up is grey
_MOST_BARS = 24
_MOST_VIEWS = 40


def memory_views(results: Results) -> list[View]:
    """Each target's heaviest rank, then each target rank by rank; always in the case where a rank used the most."""
    if results.ranks["host_startup_bytes"].isna().all():
        return []
    rows = _heaviest_cases(results)
    heaviest = rows.drop_duplicates("launch").sort_values(["target", "ranks"]).head(_MOST_BARS)
    views = [View("Heaviest rank of each backend", "", _plots(heaviest, heaviest["launch"]))]
    for places in positions_by(rows, ["launch"])[:_MOST_VIEWS]:
        ranks = rows.iloc[places[:_MOST_BARS]].sort_values("rank")
        setting = f"{ranks['launch'].iloc[0]}: {ranks['label'].iloc[0]}"
        views.append(View("Rank by rank", setting, _plots(ranks, "rank " + ranks["rank"].astype(str))))
    return views


def _heaviest_cases(results: Results) -> pd.DataFrame:
    """The ranks of one case for each target and rank count, heaviest first."""
    phases = [f"{place}_{phase}_bytes" for place in ("host", "device") for phase in _OVERHEADS]
    ranks, totals = results.ranks, np.zeros(len(results.ranks), np.int64)
    for phase in phases:
        totals += ranks[phase].to_numpy(np.int64, na_value=0).clip(min=0)
    places = np.where(ranks["host_startup_bytes"].notna(), results.case_of_rank, -1)
    most = np.full(len(results.cases) + 1, -1)  # the last is for the rows that have no case
    np.maximum.at(most, places, totals)
    cases = results.cases.assign(total=most[:-1], case=range(len(results.cases)))[most[:-1] >= 0]
    cases = cases.assign(target=target_labels(cases)).sort_values("total", ascending=False, kind="stable")
    cases = cases.drop_duplicates(["target", "ranks"])
    launch = label_rows(cases, ["target", "ranks"], lambda row: f"{row['target']}, {counted(row['ranks'], 'rank')}")
    label = labels_within_target(cases.drop(columns="ranks"))
    cases = cases[["case", "target", "ranks"]].assign(launch=launch, label=label)
    rows = np.flatnonzero(np.isin(places, cases["case"]))
    own = ranks[["rank", "payload_bytes", *phases]].iloc[rows].assign(total=totals[rows], case=places[rows])
    return own.merge(cases, on="case").sort_values("total", ascending=False, kind="stable")


def _plots(rows: pd.DataFrame, names: pd.Series) -> list[Plot]:
    """The payload is on the device, if there is one."""
    on_device = rows["device_startup_bytes"].notna()
    plots = [_plot("host", rows.assign(payload_bytes=rows["payload_bytes"].mask(on_device, 0)), names)]
    return plots + ([_plot("device", rows[on_device], names[on_device])] if on_device.any() else [])


def _plot(place: str, rows: pd.DataFrame, names: pd.Series) -> Plot:
    parts = {"Payload": rows["payload_bytes"].fillna(0)}
    parts |= {name: rows[f"{place}_{phase}_bytes"].fillna(0) for phase, name in _OVERHEADS.items()}
    parts[_OVERHEADS["allocation"]] -= parts["Payload"]
    notes = [f"rank {row['rank']} in {row['label']}" for row in records(rows[["rank", "label"]])]
    traces = [
        Trace(name, style, (sizes.clip(lower=0) / 2**20).tolist(), names.tolist(), "bars", notes=notes)
        for style, (name, sizes) in zip(_STYLES, parts.items(), strict=True)
    ]
    return Plot(f"{place.capitalize()} memory", Axis("MiB per rank", "MiB"), Axis(""), traces)
