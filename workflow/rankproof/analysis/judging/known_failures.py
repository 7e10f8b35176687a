"""Which failures the config's `known_failures` cover, which entries are stale, and the entry for a new failure."""

from collections.abc import Iterator
from typing import Any

import pandas as pd

from rankproof.analysis.results import Results
from rankproof.analysis.rows import Row, cells
from rankproof.hunting.features import GRADES, shows_in_any_collective
from rankproof.model.phrases import counted
from rankproof.model.status import BROKEN, Status

Entry = dict[str, Any]

# The column that each key of an entry is matched against.
COLUMNS = {
    "suites": "suite",
    "backends": "backend",
    "collectives": "collective",
    "environments": "environment",
    "algorithms": "algorithm",
    "dtypes": "dtype",
    "ops": "op",
    "roots": "root",
    "groups": "group",
    "offsets": "offset",
    **{name: name for name in ("soc", "mpi", "ranks", "nodes", "in_place", "strided", "shares", "buffers", "data")},
    "forms": "form",
    "communicators": "communicator",
    "topologies": "topology",
    "send_types": "send_type",
    "recv_types": "recv_type",
    **{name: name for name in ("pacing", "thread_level", "mixed_types", "displacements")},
}
_EMPTY_CELLS = {"mpi": "embedded", "send_type": "predefined", "recv_type": "predefined"}  # as a config names them
_ALWAYS_NAMED = ("backends", "collectives", "mpi", "environments")


def mark_known(cases: pd.DataFrame, entries: list[Entry]) -> pd.DataFrame:
    """Fill `known` with the reason of the first entry that covers the case. Every status stays."""
    known = cases["known"]
    for entry in reversed(entries):
        if not entry["expired"]:
            known = known.mask(_is_covered(cases, entry), entry["reason"])
    return cases.assign(known=known)


def expired_entries(results: Results) -> Iterator[str]:
    for name, entry in _entries(results):
        if entry["expired"]:
            yield f"{name} expired after {entry['until']}"


def stale_entries(results: Results) -> Iterator[str]:
    """Those that cover nothing. A run of only some cases cannot tell."""
    if results.manifest.get("only"):
        return
    ran = results.cases[~results.cases["status"].isin([Status.SKIP, Status.NOT_RUN])]
    for name, entry in _entries(results):
        if _is_covered(ran, entry).any() or (results.findings["known"] == entry["reason"]).any():
            continue
        statuses = ran["status"][_is_named(ran, entry)]
        if statuses.empty:
            yield f"{name} matches no case that ran" + (", and no finding" if "hunts" in results.manifest else "")
        elif statuses.isin(BROKEN).any():
            yield f"{name} covers nothing: its cases fail in another way"
        else:
            yield f"{name} no longer fails in its {counted(len(statuses), 'case')}; remove it"


def entry_for(failures: pd.DataFrame, cases: pd.DataFrame) -> Entry:
    """An entry that covers these failures, and names each axis that sets them apart from the other cases."""
    peers = cases[cases["backend"].isin(failures["backend"]) & cases["collective"].isin(failures["collective"])]
    # Another tool's rows can name collectives and types that a config cannot.
    from_a_tool = (failures["data"] == "").any()
    entry: Entry = {"suites": failures["suite"].unique().tolist()} if from_a_tool else {}
    for key, column in COLUMNS.items():
        own = cells(failures[column].drop_duplicates())
        is_on_mpi = key == "mpi" and (failures["backend"] == "mpi").all()
        sets_apart = not peers[column].isin(own).all() or (key in _ALWAYS_NAMED and any(own)) or is_on_mpi
        values = [_config_value(column, cell) for cell in own]
        if sets_apart and key != "suites" and not from_a_tool and "" not in values:
            entry[key] = values
    if (sizes := failures["bytes"]).notna().all():
        if (peers["bytes"] < sizes.min()).any():
            entry["min_size"] = int(sizes.min())
        if (peers["bytes"] > sizes.max()).any():
            entry["max_size"] = int(sizes.max())
    if causes := sorted(set().union(*_causes(failures))):
        entry["causes"] = causes
    return entry


def entry_for_finding(finding: Row) -> Entry:
    """It names what the fault needs. The hunt may come upon the fault in another collective, or with other sizes."""
    entry: Entry = {"backends": [finding["backend"]]}
    axes = [axis for axis in GRADES if finding[axis] not in ("", GRADES[axis][0]) and axis != "buffers"]
    if not shows_in_any_collective(axes):
        axes.append("collective")
    axes += [axis for axis in ("mpi", "environment") if finding[axis]]
    return entry | {key: [_config_value(axis, finding[axis])] for key, axis in COLUMNS.items() if axis in axes}


def _entries(results: Results) -> Iterator[tuple[str, Entry]]:
    for number, entry in enumerate(results.manifest["config"].get("known_failures", ()), 1):
        yield f"known failure {number} ({entry['reason']})", entry


def _is_named(cases: pd.DataFrame, entry: Entry) -> pd.Series:
    named = pd.Series(True, index=cases.index)
    for key in entry.keys() & COLUMNS.keys():
        named &= cases[COLUMNS[key]].isin([_cell(key, value) for value in entry[key]])
    if "min_size" in entry:
        named &= cases["bytes"] >= entry["min_size"]
    if "max_size" in entry:
        named &= cases["bytes"] <= entry["max_size"]
    return named.fillna(False).astype(bool)


def _is_covered(cases: pd.DataFrame, entry: Entry) -> pd.Series:
    """A case that never ran is never covered: nothing is known of it."""
    failures = cases[_is_named(cases, entry) & cases["status"].isin(entry.get("status", BROKEN))]
    covered = failures["reason"].str.contains(entry.get("message", ""), regex=False)
    if "causes" in entry:
        accepted = {cause.strip().casefold() for cause in entry["causes"]}
        only_those = [bool(causes) and set(map(str.casefold, causes)) <= accepted for causes in _causes(failures)]
        covered &= pd.Series(only_those, index=failures.index, dtype=bool)
    elif entry.keys() & {"message", "status"}:  # they speak only of the first fault
        covered &= failures["other_causes"] == ""
    return covered.reindex(cases.index, fill_value=False)


def _causes(failures: pd.DataFrame) -> list[set[str]]:
    """Of each case, over all its ranks and repeats."""
    pairs = zip(failures["cause"], failures["other_causes"], strict=True)
    return [{cause, *others.splitlines()} - {""} for cause, others in pairs]


def _cell(key: str, value: Any) -> Any:
    if isinstance(value, list):
        return " ".join(map(str, value))
    return "" if value == _EMPTY_CELLS.get(COLUMNS[key]) else value


def _config_value(column: str, cell: Any) -> Any:
    if column == "group" or (column == "shares" and cell[:1].isdecimal()):
        return [int(number) for number in cell.split()]
    return _EMPTY_CELLS.get(column, "") if cell == "" else cell
