"""What a group of failures opens to: its first case, that case's ranks, their tracebacks and the end of the log."""

import re
from collections import defaultdict
from dataclasses import dataclass, field
from pathlib import Path
from urllib.parse import quote

import pandas as pd

from rankproof.analysis.judging.failures import FailureGroup
from rankproof.analysis.judging.known_failures import entry_for
from rankproof.analysis.results import Results
from rankproof.analysis.rows import Row, records
from rankproof.model.config_text import dump_config
from rankproof.model.phrases import counted
from rankproof.model.records import log_tail
from rankproof.model.status import BROKEN, FAILING
from rankproof.report.changes import change_rows
from rankproof.report.labels import full_labels, training_label

_MOST_ROWS = 8
_MOST_DETAILS = 4
_THREAD_ADDRESS = re.compile(r"(?<=[Tt]hread) 0x[0-9a-f]+")  # all that sets apart ranks that wait in one place


@dataclass(frozen=True)
class FailureDetails:
    group: FailureGroup
    rows: list[Row]  # its first cases, training runs or changes
    ranks: list[Row] = field(default_factory=list)  # of the first case; each has the `alike` ranks that it stands for
    hidden_ranks: int = 0
    details: list[tuple[list[int], str]] = field(default_factory=list)  # ranks, and their traceback or log
    link: str = ""
    log: str = ""
    entry: str = ""  # for `known_failures`, as YAML
    reproducer: str = ""


def gather_details(groups: list[FailureGroup], results: Results, folder: Path) -> list[FailureDetails]:
    leading = results.cases["case_id"].iloc[[group.rows[0] for group in groups if group.table == "cases"]]
    ranks = results.ranks[results.ranks["case_id"].isin(leading)]
    return [_details(group, results, ranks, folder) for group in groups]


def log_link(log: str) -> str:
    """Always a path below the page, whatever a table that came from elsewhere says."""
    path = Path(log)
    return f"./{quote(log, errors='replace')}" if log and not path.is_absolute() and ".." not in path.parts else ""


def _details(group: FailureGroup, results: Results, ranks: pd.DataFrame, folder: Path) -> FailureDetails:
    table = getattr(results, group.table).iloc[group.rows[:_MOST_ROWS]]
    if group.table == "comparison":
        return FailureDetails(group, change_rows(table))
    if group.table == "training":
        rows = [run | {"label": f"{training_label(run)}, {counted(run['ranks'], 'rank')}"} for run in records(table)]
        ranks_of_first = []
    else:
        rows = records(table.assign(label=full_labels(table)))
        ranks_of_first = _culprits_first(ranks, rows[0])
    lines = _alike(ranks_of_first)
    details = defaultdict(list)
    for rank in (rank for rank in ranks_of_first if rank["detail"]):
        details[_THREAD_ADDRESS.sub("", rank["detail"])].append(rank["rank"])
    link = log_link(rows[0]["log"])
    log = _log_end(folder, rows[0]["log"]) if link else ""
    return FailureDetails(
        group,
        rows,
        lines[:_MOST_ROWS],
        sum(len(line["alike"]) for line in lines[_MOST_ROWS:]),
        [(members, text) for text, members in details.items()][:_MOST_DETAILS],
        link,
        "" if any(log in text for text in details) else log,
        _entry(group, results),
        next(filter(None, results.cases["reproducer"].iloc[group.rows]), "") if group.table == "cases" else "",
    )


def _entry(group: FailureGroup, results: Results) -> str:
    if group.table != "cases" or group.kind not in BROKEN or group.known or results.manifest["source"] != "run":
        return ""
    entry = entry_for(results.cases.iloc[group.rows], results.cases) | {"reason": "say why this is accepted"}
    return dump_config({"known_failures": [entry]})


def _culprits_first(ranks: pd.DataFrame, case: Row) -> list[Row]:
    """None where the case was only too slow."""
    own = records(ranks[(ranks["case_id"] == case["case_id"]) & (ranks["suite"] == case["suite"])])
    if not any(rank["status"] in FAILING for rank in own):
        return []
    blamed = set(case["blamed_ranks"].split())
    return sorted(own, key=lambda rank: (str(rank["rank"]) not in blamed, rank["status"] not in FAILING))


def _alike(ranks: list[Row]) -> list[Row]:
    """Ranks that say the same share a line."""
    accounts = defaultdict(list)
    for rank in ranks:
        accounts[rank["status"], rank["reason"], rank["wrong"], rank["first_bad_index"], rank["actual"]].append(rank)
    return [
        alike[0] | {"alike": [rank["rank"] for rank in alike], "hosts": list(dict.fromkeys(r["host"] for r in alike))}
        for alike in accounts.values()
    ]


def _log_end(folder: Path, log: str) -> str:
    """A symbolic link in a folder from elsewhere must not bring one of the reader's own files into the page."""
    path = (folder / log).resolve()
    return log_tail(path) if path.is_relative_to(folder.resolve()) and path.is_file() else ""
