"""From the ranks' records to the rows of cases.csv, ranks.csv and samples.csv."""

import sys
from collections import defaultdict
from collections.abc import Iterator
from functools import partial
from pathlib import Path
from statistics import median

import pandas as pd

from rankproof.analysis import tables
from rankproof.analysis.collecting.tally import Tally
from rankproof.analysis.rows import Row
from rankproof.evidence.journal import Attempt
from rankproof.evidence.rank_history import RankHistory
from rankproof.evidence.task_results import Evidence, TaskResult, evidence_of, read_evidence
from rankproof.model.backends import BACKENDS
from rankproof.model.case import Case
from rankproof.model.collectives import bandwidths
from rankproof.model.launch import Launch
from rankproof.model.plan import Skipped
from rankproof.model.records import Record, log_file
from rankproof.model.status import BROKEN, FAILING, SEVERITY, Status

_CHUNK_ROWS = 20_000  # a million records do not fit as dicts, so they become columns as they come
_RANK_COLUMNS = [*tables.RANKS, "try"]
# The row of a rank that is not to blame, by the status of its case.
_BYSTANDERS = {
    Status.HANG: (Status.HANG, "was waiting for the others"),
    Status.CRASH: (Status.NOT_RUN, "could not finish without the others"),
    Status.FAIL: (Status.PASS, ""),
}


class CaseTables:
    """A try is one attempt at one case. Of a case's repeats, the worst try gives the reason and the ranks' rows."""

    def __init__(self, results: Path) -> None:
        self._results = results
        self._tries: dict[tuple[str, str], int] = {}
        self._tallies: dict[int, Tally] = defaultdict(Tally)
        self._repeats: dict[tuple[str, Case], list[Row]] = defaultdict(list)
        self._chunks: list[pd.DataFrame] = []
        self._rank_rows: list[Row] = []
        self._samples: list[Row] = []

    def add_launch(self, launch: Launch) -> Evidence:
        evidence = read_evidence(launch, self._results, partial(self._take, launch.suite))
        shared = {"oversubscribed": evidence.oversubscribed}
        for case in launch.cases:
            row = shared | self._row(case, evidence, evidence.tasks[case.case_id])
            if launch.inject and launch.inject.applies_to(case.bytes):
                row["injected"] = launch.inject.fault
            self._repeats[launch.suite, case].append(row)
            if row.get("time_us"):
                sample = {"case_id": case.case_id, "suite": launch.suite, "repeat": launch.repeat}
                self._samples.append(sample | {"time_us": row["time_us"]})
        self._tallies.clear()
        return evidence

    def add_failure(self, attempt: Attempt, task: str) -> None:
        """A case that went wrong while it was timed against another stack, as one more repeat of it."""
        launch = attempt.launch
        for rank, leave in attempt.leaves.get(task, {}).items():
            self._take(launch.suite, attempt.folder, attempt.histories[rank], [leave])
        evidence, case = evidence_of(launch, self._results, [attempt]), launch.cases[launch.task_ids.index(task)]
        row = self._row(case, evidence, evidence.tasks[task])
        row["reason"] += ", while it was timed against the other side"
        self._repeats[launch.suite, case].append(row)

    def _take(self, suite: str, attempt: Path, history: RankHistory, leaves: list[Record]) -> None:
        place = str(attempt)  # a Path is slow to hash
        for leave in leaves:
            if "status" in leave:
                number = self._tries.setdefault((place, leave["task"]), len(self._tries))
                leave["case_id"], leave["status"] = sys.intern(leave["task"]), sys.intern(leave["status"])
                leave["rank"], leave["host"], leave["suite"] = history.rank, history.host, suite
                leave["try"] = number
                self._tallies[number].add(leave)
                self._rank_rows.append(leave)
        self._pack(_CHUNK_ROWS)

    def add_skipped(self, skipped: Skipped) -> None:
        self._repeats[skipped.suite, skipped.case].append({"status": Status.SKIP, "reason": skipped.reason})

    def _row(self, case: Case, evidence: Evidence, result: TaskResult) -> Row:
        attempt, breakdown = result.attempt, result.breakdown
        if not attempt:
            return {"status": result.status, "reason": result.reason, "cause": "never reached", "log": evidence.log}
        number = self._tries.get((str(attempt.folder), case.case_id), -1)
        tally = self._tallies[number]
        if breakdown:
            log = evidence.relative(breakdown.log) if breakdown.log else evidence.log
            row: Row = {
                "status": breakdown.status,
                "reason": breakdown.reason + attempt.equipment_of(breakdown.blamed),
                "cause": breakdown.cause,
                "causes": tally.causes(case) | breakdown.other_causes,
                "blamed": breakdown.blamed,
            }
            return row | {"log": log, "details": breakdown.details, "histories": attempt.histories}
        row = tally.row(case)
        if row["status"] in BROKEN:
            row["causes"] = tally.causes(case)
            row["reason"] += attempt.equipment_of(row.get("blamed", []))
        row["log"] = evidence.relative(log_file(attempt.folder, row.get("blamed", case.members)[0]))
        # Where the fault lies between the ranks, each one's own row would read PASS.
        return row | ({"histories": attempt.histories} if row.get("between_ranks") else {"try": number})

    def _pack(self, least: int) -> None:
        if self._rank_rows and len(self._rank_rows) >= least:
            given = set().union(*self._rank_rows)  # pandas takes as long to find these as to build the table
            columns = [name for name in _RANK_COLUMNS if name in given]
            self._chunks.append(pd.DataFrame(self._rank_rows, columns=columns))
            self._rank_rows = []

    def tables(self) -> tuple[pd.DataFrame, pd.DataFrame, pd.DataFrame]:
        """CASES, RANKS and SAMPLES."""
        cases = [_merge(suite, case, repeats) for (suite, case), repeats in self._repeats.items()]
        for row, (_, case) in zip(cases, self._repeats, strict=True):
            if "try" not in row:
                self._rank_rows += _unspoken_rows(case, row)
                self._pack(_CHUNK_ROWS)
        self._pack(1)
        shown = [-1, *(row["try"] for row in cases if "try" in row)]
        for place, chunk in enumerate(self._chunks):
            self._chunks[place] = tables.make_table(tables.RANKS, chunk[chunk["try"].isin(shown)])
        ranks = pd.concat(self._chunks, ignore_index=True) if self._chunks else tables.make_table(tables.RANKS)
        self._chunks.clear()
        return tables.make_table(tables.CASES, cases), ranks, tables.make_table(tables.SAMPLES, self._samples)


def _merge(suite: str, case: Case, repeats: list[Row]) -> Row:
    """A later pass never erases a failure."""
    ordered = sorted(repeats, key=lambda row: (SEVERITY[row["status"]], row.get("time_us") or 0))
    passed = ordered[0]["status"] == Status.PASS
    row = tables.case_row(case) | ordered[len(ordered) // 2 if passed else 0]
    row |= {"suite": suite, "simulated": BACKENDS[case.backend].simulated, "repeats": len(repeats), "time_us": None}
    row["blamed_ranks"] = " ".join(map(str, row.get("blamed", ())))
    broken = (repeat for repeat in repeats if repeat["status"] in BROKEN)
    causes = {cause for repeat in broken for cause in (repeat["cause"], *repeat["causes"])}
    other_causes = sorted(filter(None, causes - {row.get("cause")}))
    row["other_causes"] = "\n".join(other_causes)
    if untold := [cause for cause in other_causes if cause not in row["reason"]]:
        row["reason"] += f"; also seen: {', '.join(untold)}"
    if row["status"] not in FAILING:
        row["cause"] = ""
    if iterations := sum(repeat.get("iterations") or 0 for repeat in repeats):
        failures = sum(repeat.get("failures", 0) for repeat in repeats)
        row |= {"iterations": iterations, "failure_rate": failures / iterations}
    if passed and (times := [repeat["time_us"] for repeat in repeats if repeat["time_us"]]):
        row["time_us"] = median(times)
        row["algbw_gb_s"], row["busbw_gb_s"] = bandwidths(case.collective, case.group_size, case.bytes, row["time_us"])
    elif 0 < (failing := sum(repeat["status"] in FAILING for repeat in repeats)) < len(repeats):
        row["reason"] += f" ({failing} of {len(repeats)} repeats)"
    return row


def _unspoken_rows(case: Case, row: Row) -> Iterator[Row]:
    """For a case whose outcome is not in the ranks' `leave` records."""
    blamed, details, histories = set(row.get("blamed", ())), row.get("details", {}), row.get("histories")
    for rank in sorted(blamed.union(case.members)):
        status, reason = row["status"], row["reason"]
        if blamed and rank not in blamed:
            status, reason = _BYSTANDERS[status]
        yield {
            "case_id": case.case_id,
            "suite": row["suite"],
            "rank": rank,
            "host": histories[rank].host if histories else "",
            "status": status,
            "reason": reason,
            "detail": details.get(rank, ""),
            "try": -1,
        }
