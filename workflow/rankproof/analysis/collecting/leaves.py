"""The record files of all an attempt's ranks: their histories, and their `leave` records as columns."""

import mmap
import os
from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from dataclasses import dataclass, field
from functools import partial
from pathlib import Path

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
)
from rankproof.analysis.rows import Positions
from rankproof.evidence.rank_history import DAMAGE, RankHistory, history_of, read_records
from rankproof.model.launch import Launch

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
    """Files are read no faster than they are parsed, so that only a few are in memory."""
    threads = min(_MOST_THREADS, len(os.sched_getaffinity(0)))
    with ThreadPoolExecutor(threads) as pool:
        pending = []
        for files in _batches(attempt, ranks):
            pending.append(pool.submit(_read_batch, files, tasks))
            if len(pending) > threads:
                yield pending.pop(0).result()
        yield from (each.result() for each in pending)


def _batches(attempt: Path, ranks: int) -> Iterator[dict[int, bytes]]:
    files, size = {}, 0
    for rank in range(ranks):
        files[rank] = read_records(attempt, rank)
        size += len(files[rank])
        if size >= _BATCH_BYTES or rank == ranks - 1:
            yield files
            files, size = {}, 0


def _read_batch(files: dict[int, bytes], tasks: tuple[str, ...]) -> Leaves:
    """Where any line is in doubt, `history_of` decides what is believed, as it did for the study's runner."""
    with suppress(*DAMAGE):
        return _read_sound(files, tasks)
    read = {rank: history_of(rank, content, tasks) for rank, content in files.items()}
    as_line = partial(orjson.dumps, option=orjson.OPT_APPEND_NEWLINE)
    believed = _read_sound({rank: b"".join(map(as_line, leaves)) for rank, (_, leaves) in read.items()}, tasks)
    believed.histories = [history for history, _ in read.values()]
    return believed


def _read_sound(files: dict[int, bytes], tasks: tuple[str, ...]) -> Leaves:
    """Raises one of DAMAGE unless every line is whole and in its turn."""
    sizes = np.cumsum([len(each) for each in files.values()])
    # One file in memory: a shared file system is read only once, and DuckDB pays for each file that it opens.
    with os.fdopen(os.memfd_create("records"), "wb") as file:
        file.writelines(files.values())
        file.flush()
        content = mmap.mmap(file.fileno(), 0, prot=mmap.PROT_READ) if sizes[-1] else b""
        bounds, columns = _line_bounds(content, sizes), parse_lines(file)
    lines, events = columns.pop("line"), columns.pop("event")
    line_ends = np.searchsorted(bounds, sizes)
    owners = np.searchsorted(line_ends, lines, side="right")  # places in `files`

    def texts(rows: Positions) -> list[bytes]:
        spans = zip(bounds[lines[rows]].tolist(), bounds[lines[rows] + 1].tolist(), strict=True)
        return [content[start:end] for start, end in spans]

    leaves = np.flatnonzero(events == LEAVE)
    left = np.bincount(owners[leaves], minlength=len(files))
    turns = np.arange(len(leaves)) - np.repeat(left.cumsum() - left, left)
    named, statuses = columns.pop("task", np.full(len(lines), None))[leaves], columns.pop("status")[leaves]
    if (named != np.array(tasks, object)[turns]).any() or (statuses == UNKNOWN_STATUS).any():
        raise ValueError("a record is out of turn, or has no known status")

    entered = np.diff(line_ends, prepend=0) - np.bincount(owners, minlength=len(files))
    counts = zip(files, entered.tolist(), left.tolist(), strict=True)
    batch = Leaves([RankHistory(rank, entered=begun, left=done) for rank, begun, done in counts])
    others = np.flatnonzero(events == OTHER)
    for owner, text in zip(owners[others].tolist(), texts(others), strict=True):
        batch.histories[owner].note(orjson.loads(text))

    leaves, turns, statuses = (each[statuses >= 0] for each in (leaves, turns, statuses))
    batch.columns = {name: _shared(column[leaves]) for name, column in columns.items()}
    batch.columns |= {"task": turns, "rank": np.array(list(files))[owners[leaves]], "status": statuses}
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
