"""The PTO all_gather demo. Its closing line says PASSED even if nothing ran, so each rank's own line is counted."""

import re

from rankproof.analysis.importing.printed import Format, Row, Run, Table, first_match, quote
from rankproof.model.common.phrases import rank_phrase
from rankproof.model.status import Status

_TITLE = re.compile(r"--- Demo \d+: (.*?) ---")
_VERDICT = re.compile(r"\[(\w+) (PASS|FAIL)\](?: Rank (\d{1,6}):)?")
_SHARD_BYTES = 256 * 4


def read(lines: list[str]) -> Run:
    stated = first_match(r"^\s*Ranks: (\d{1,5})\s*$", lines)
    ranks = int(stated[1]) if stated else None
    # Ranks print in any order, so a line belongs to the demo that its tag names.
    verdicts: dict[str, list[re.Match[str]]] = {}
    for line in lines:
        if title := _TITLE.search(line):
            verdicts.setdefault(_demo(title[1]), [])
        for verdict in _VERDICT.finditer(line):
            verdicts.setdefault(_demo(verdict[1]), []).append(verdict)

    skipped = first_match(r"\[SKIP\] *(.*)", lines)
    run = Run("the PTO demo", [], world=ranks)
    for algorithm, said in verdicts.items():
        row = Row(_SHARD_BYTES, dtype="int32")
        if skipped and not said:
            row.status, row.reason = Status.SKIP, quote(skipped[1]) or "the demo skipped it"
        else:
            _judge(row, said, ranks)
        run.tables.append(Table("ascend", "all_gather", algorithm, ranks, sizes_per_rank=True, rows=[row]))

    if failed := first_match(r"\d+ demo\(s\) FAILED", lines):
        run.failure = failed[0]
    elif not first_match("All demos PASSED", lines):
        run.cut_short = "it has no closing line"
    if not run.tables:
        rows = [Row(None, status=Status.SKIP, reason=quote(skipped[1]))] if skipped else []
        run.tables = [Table("ascend", "all_gather", ranks=ranks, rows=rows)]
        if not (rows or run.cut_short):
            run.cut_short = "it ran no demo"
    return run


def _demo(name: str) -> str:
    """Its algorithm."""
    name = name.upper()
    algorithm = "ring" if "RING" in name else "get" if "TGET" in name else "put"
    return f"{algorithm} urma" if "URMA" in name else algorithm


def _judge(row: Row, said: list[re.Match[str]], ranks: int | None) -> None:
    passed = {int(verdict[3]) for verdict in said if verdict[2] == "PASS" and verdict[3]}
    if failures := sorted((verdict for verdict in said if verdict[2] == "FAIL"), key=lambda verdict: not verdict[3]):
        row.status, row.reason = Status.FAIL, quote(failures[0].string[failures[0].start() :])
        row.blamed = tuple(sorted({int(verdict[3]) for verdict in failures if verdict[3]}))
    elif silent := set(range(ranks or 1 + max(passed, default=0))) - passed:
        row.status, row.reason = Status.CRASH, f"there is no PASS line from {rank_phrase(silent)}"
        row.blamed = tuple(sorted(silent))
    elif ranks:
        row.status, row.wrong = Status.PASS, 0


FORMAT = Format("the PTO all_gather demo", (r"PTO Allgather Async Demo",), read)
