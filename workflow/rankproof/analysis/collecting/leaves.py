"""The record files of all an attempt's ranks: their histories, and their `leave` records as columns."""

import mmap
import os
from collections.abc import Iterable, Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack, suppress
from dataclasses import dataclass, field
from functools import partial
from pathlib import Path
from queue import SimpleQueue
from typing import IO

import numpy as np
import orjson
import pandas as pd
from numpy.typing import NDArray

from rankproof.analysis.collecting.record_columns import (
    LEAVE,
    OTHER,
    STATUSES,
    UNKNOWN_STATUS,
    Columns,
    blank_of,
    parse_lines,
    task_hashes,
)
from rankproof.analysis.rows import Positions
from rankproof.evidence.rank_history import DAMAGE, RankHistory, read_history, read_records
from rankproof.model.launch import Launch
from rankproof.model.machine import file_in_memory
from rankproof.model.records import records_file

_BATCH_BYTES = 12 * 1024**2
_MOST_THREADS = 4  # it may run on a login node
_PLACES = {"task": np.int32, "rank": np.int32, "status": np.int8}


@dataclass
class Leaves:
    """A row for each record that has a status, rank after rank. Its `task` is a place in the launch's."""

    histories: list[RankHistory] = field(default_factory=list)
    columns: Columns = field(default_factory=dict)
    firsts: dict[tuple[int, int], bytes] = field(default_factory=dict)  # the whole line, by task and status


def read_leaves(launch: Launch, attempt: Path) -> Leaves:
    tasks, rows = launch.task_ids, 0
    most = launch.ranks * len(tasks)  # pages that no row reaches take no memory
    whole = Leaves(columns={name: np.empty(most, kind) for name, kind in _PLACES.items()})
    for batch in _read_batches(attempt, launch.ranks, tasks):
        whole.histories += batch.histories
        whole.firsts = batch.firsts | whole.firsts
        for name in batch.columns.keys() - whole.columns.keys():
            whole.columns[name] = column = np.empty(most, batch.columns[name].dtype)
            column[:rows] = blank_of(column)
        start, rows = rows, rows + len(batch.columns["task"])
        for name, column in whole.columns.items():
            column[start:rows] = batch.columns.get(name, blank_of(column))
    whole.columns = {name: column[:rows] for name, column in whole.columns.items()}
    return whole


def _read_batches(attempt: Path, ranks: int, tasks: tuple[str, ...]) -> Iterator[Leaves]:
    """A batch is copied into one file in memory, so that a shared file system is read only once.

    Those files are used again, since new pages cost more than the copying.
    """
    threads, hashes = min(_MOST_THREADS, len(os.sched_getaffinity(0))), task_hashes(tasks)
    with ExitStack() as stack:
        idle: SimpleQueue[IO[bytes]] = SimpleQueue()
        for _ in range(threads):
            idle.put(stack.enter_context(file_in_memory()))

        def read(batch: range) -> Leaves:
            scratch = idle.get()
            try:
                return _read_batch(scratch, attempt, batch, tasks, hashes)
            finally:
                idle.put(scratch)

        yield from stack.enter_context(ThreadPoolExecutor(threads)).map(read, _batches(attempt, ranks))


def _batches(attempt: Path, ranks: int) -> Iterator[range]:
    first = size = 0
    for rank in range(ranks):
        with suppress(FileNotFoundError):
            size += records_file(attempt, rank).stat().st_size
        if size >= _BATCH_BYTES or rank == ranks - 1:
            yield range(first, rank + 1)
            first, size = rank + 1, 0


def _read_batch(
    scratch: IO[bytes], attempt: Path, ranks: range, tasks: tuple[str, ...], hashes: NDArray[np.uint64]
) -> Leaves:
    """Where any line is in doubt, `read_history` decides what is believed, as it did for the study's runner."""
    with suppress(*DAMAGE):
        return _read_sound(scratch, (read_records(attempt, rank) for rank in ranks), ranks, hashes)
    read = [read_history(attempt, rank, tasks) for rank in ranks]
    as_line = partial(orjson.dumps, option=orjson.OPT_APPEND_NEWLINE)
    believed = _read_sound(scratch, (b"".join(map(as_line, leaves)) for _, leaves in read), ranks, hashes)
    believed.histories = [history for history, _ in read]
    return believed


def _read_sound(scratch: IO[bytes], files: Iterable[bytes], ranks: range, hashes: NDArray[np.uint64]) -> Leaves:
    """Raises one of DAMAGE unless every line is whole and in its turn."""
    scratch.seek(0)
    sizes = np.cumsum(list(map(scratch.write, files)))
    scratch.truncate()
    content = mmap.mmap(scratch.fileno(), 0, prot=mmap.PROT_READ) if sizes[-1] else b""
    bounds, columns = _line_bounds(content, sizes), parse_lines(scratch)
    lines, events = columns.pop("line"), columns.pop("event")
    line_ends = np.searchsorted(bounds, sizes)
    owners = np.searchsorted(line_ends, lines, side="right")  # places in `ranks`

    def texts(rows: Positions) -> list[bytes]:
        spans = zip(bounds[lines[rows]].tolist(), bounds[lines[rows] + 1].tolist(), strict=True)
        return [content[start:end] for start, end in spans]

    leaves = np.flatnonzero(events == LEAVE)
    left = np.bincount(owners[leaves], minlength=len(ranks))
    turns = np.arange(len(leaves)) - np.repeat(left.cumsum() - left, left)
    named, statuses = columns.pop("task")[leaves], columns.pop("status")[leaves]
    if (named != hashes[turns]).any() or (statuses == UNKNOWN_STATUS).any():
        raise ValueError("a record is out of turn, or has no known status")

    entered = np.diff(line_ends, prepend=0) - np.bincount(owners, minlength=len(ranks))
    counts = zip(ranks, entered.tolist(), left.tolist(), strict=True)
    batch = Leaves([RankHistory(rank, entered=begun, left=done) for rank, begun, done in counts])
    others = np.flatnonzero(events == OTHER)
    for owner, text in zip(owners[others].tolist(), texts(others), strict=True):
        batch.histories[owner].note(orjson.loads(text))

    leaves, turns, statuses = (each[statuses >= 0] for each in (leaves, turns, statuses))
    batch.columns = {name: _shared(column[leaves]) for name, column in columns.items()}
    batch.columns |= {"task": turns, "rank": ranks.start + owners[leaves], "status": statuses}
    firsts = ~pd.Index(turns * len(STATUSES) + statuses).duplicated()
    kinds = zip(turns[firsts].tolist(), statuses[firsts].tolist(), strict=True)
    batch.firsts = dict(zip(kinds, texts(leaves[firsts]), strict=True))
    return batch


def _line_bounds(content: mmap.mmap | bytes, file_ends: Positions) -> Positions:
    """Where each line starts, and the last ends. DuckDB would pass over blank lines, a CR and a last comma."""
    text = np.frombuffer(content, np.uint8)
    ends = np.flatnonzero(text == ord("\n"))
    is_closed = (text[ends - 1] == ord("}")).all() and not np.isin(text[ends - 2], list(b", ")).any()
    if not is_closed or content.find(b"\r") >= 0 or (text[file_ends[file_ends > 0] - 1] != ord("\n")).any():
        raise ValueError("a line does not end as a record does")
    return np.concatenate([[0], ends + 1])


def _shared(column: NDArray[np.generic]) -> NDArray[np.generic]:
    """Equal texts become one object, since most ranks say the same."""
    if column.dtype != object:
        return column
    codes, texts = pd.factorize(column)
    shared: NDArray[np.generic] = np.append(texts, np.array(None))[codes]
    return shared
