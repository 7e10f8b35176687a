"""What a group of failures opens to: its first case, that case's ranks, their tracebacks and the end of the log."""

import re
import shlex
from collections import defaultdict
from dataclasses import dataclass, field
from pathlib import Path

import pandas as pd

from rankproof.analysis.judging.failures import FailureGroup
from rankproof.analysis.judging.known_failures import entry_for
from rankproof.analysis.results import Results
from rankproof.analysis.rows import Row, records
from rankproof.model.config_text import dump_config
from rankproof.model.phrases import counted
from rankproof.model.status import BROKEN, FAILING, Outcome
from rankproof.report.changes import change_rows
from rankproof.report.labels import full_labels, training_label
from rankproof.report.logs import Logs, logs_of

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
    logs: Logs = field(default_factory=Logs)
    entry: str = ""  # for `known_failures`, as YAML
    reproducer: str = ""
    hosts: list[str] = field(default_factory=list)  # on which its changes were measured
    rerun: str = ""  # of those changes


def gather_details(groups: list[FailureGroup], results: Results, folder: Path) -> list[FailureDetails]:
    leading = [
        getattr(results, each.table)["case_id"].iloc[each.rows[0]] for each in groups if each.table != "training"
    ]
    ranks = results.ranks[results.ranks["case_id"].isin(leading)]
    return [_details(group, results, ranks, folder) for group in groups]


def _details(group: FailureGroup, results: Results, ranks: pd.DataFrame, folder: Path) -> FailureDetails:
    table = getattr(results, group.table).iloc[group.rows[:_MOST_ROWS]]
    if group.table == "comparison":
        return _of_changes(group, change_rows(table), ranks, results)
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
    logs = logs_of(folder, rows[0]["log"])
    return FailureDetails(
        group,
        rows,
        lines[:_MOST_ROWS],
        sum(len(line["alike"]) for line in lines[_MOST_ROWS:]),
        [(members, text) for text, members in details.items()][:_MOST_DETAILS],
        logs._replace(end="") if any(logs.end in text for text in details) else logs,
        _entry(group, results),
        next(filter(None, results.cases["reproducer"].iloc[group.rows]), "") if group.table == "cases" else "",
    )


def _of_changes(group: FailureGroup, rows: list[Row], ranks: pd.DataFrame, results: Results) -> FailureDetails:
    hosts = ranks["host"][(ranks["case_id"] == rows[0]["case_id"]) & (ranks["suite"] == group.suite)]
    rerun = ""
    if (start := results.manifest.get("rerun")) and group.kind != Outcome.MISSING:
        # A command's rows exist only once it has run, so they cannot be picked.
        is_command = any(
            each["name"] == group.suite and "command" in each for each in results.manifest["config"]["suites"]
        )
        picked = [] if is_command else [word for row in rows for word in ("--case", row["case_id"])]
        rerun = f"{start} {shlex.join(['--suite', group.suite, *picked])}"
    return FailureDetails(group, rows, hosts=list(filter(None, hosts.unique())), rerun=rerun)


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
