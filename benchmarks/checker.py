"""The checker's speed and memory, and counts above 2^31: `python -m benchmarks.checker [PART...]`.

The part `large_cases` needs 12 GiB free.
"""

import ctypes
import json
import struct
import subprocess
import sys
import time
from collections.abc import Callable
from functools import partial
from statistics import median

import numpy as np
import pandas as pd

from benchmarks.support import LAST_RELEASE, build_in, out_folder, print_table, release, run_parts, target
from rankproof.model.calls.dtypes import ITEMSIZE
from rankproof.native.abi import DTYPE_CODES, OP_CODES
from rankproof.native.checker import Checker, Span, make_data
from rankproof.programs.recipes import make_recipe
from rankproof.toolchain.build import build

MIB = 1024**2
BUFFER_BYTES = 256 * MIB
ROUNDS = 5
SPEED_ROWS = [
    *(("exact", "float32", op) for op in ("", "sum", "prod", "max", "avg")),
    *(("exact", dtype, "sum") for dtype in ("int8", "bfloat16", "int32", "float64")),
    ("random", "float32", "sum"),
]
LEAST_SHARES = {"float32": 0.8, "int8": 0.5, "bfloat16": 0.6}  # of memcpy's speed

FLOATS, BYTES = 2**29, 2**31 + 5
ONCE = {"collectives": "all_reduce", "backends": "host", "ranks": 2, "iterations": 1, "timing": 0, "timeout": 300}
FLIP = {"inject": {"fault": "flip_bit", "rank": 1}}
LONG = ONCE | {"counts": BYTES, "dtypes": "int8", "in_place": True}
SUITES = [
    ONCE | {"name": "2 GiB", "counts": FLOATS},
    ONCE | FLIP | {"name": "2 GiB, last bit flipped", "counts": FLOATS, "in_place": True},
    LONG | {"name": "above 2^31", "backends": ["host", "mpi", "gloo"]},
    LONG | FLIP | {"name": "above 2^31, last bit flipped"},
]


def gigabytes_a_second(*tasks: Callable[[], object]) -> list[float]:
    """The tasks take turns, so that a machine that changes speed changes all alike."""
    times: list[list[float]] = [[] for _ in tasks]
    for _ in range(ROUNDS):
        for task, own in zip(tasks, times, strict=True):
            started = time.process_time()
            task()
            own.append(time.process_time() - started)
    return [BUFFER_BYTES / median(own) / 1e9 for own in times]


def _as_last_release(function: Callable[..., int], row: tuple[str, str, str], source: int, address: int) -> None:
    """With its own rp_data and rp_span, in which the source -1 is the reduction."""
    kind, dtype, op = row
    data = struct.pack("QQ5i", 0, 0, kind == "random", DTYPE_CODES[dtype], OP_CODES[op], 2, 1)
    span, verdict = struct.pack("iQQ", source, 0, BUFFER_BYTES // ITEMSIZE[dtype]), (ctypes.c_uint64 * 4)()
    assert function(data, span, ctypes.c_void_p(address), verdict) == 0 == verdict[0]


def speed() -> None:
    checker, last = Checker(build("check")), ctypes.CDLL(build_in(release(LAST_RELEASE), "check"))
    buffers = [np.ones(BUFFER_BYTES, np.uint8) for _ in range(3)]
    sent, received, last_received = (buffer.ctypes.data for buffer in buffers)
    rows = []
    for row in SPEED_ROWS:
        kind, dtype, op = row
        data, count = make_data(make_recipe(dtype, op, 2, kind)), BUFFER_BYTES // ITEMSIZE[dtype]
        result, last_result = Span(0, 2 if op else 0, 0, count), -1 if op else 0
        checker.fill(data, result, received)
        _as_last_release(last.rp_check_fill, row, last_result, last_received)
        assert not checker.verify(data, result, received).wrong
        copy, fill, last_fill, check, last_check = gigabytes_a_second(
            partial(ctypes.memmove, sent, received, BUFFER_BYTES),
            partial(checker.fill, data, Span(1, 0, 0, count), sent),
            partial(_as_last_release, last.rp_check_fill, row, 1, sent),
            partial(checker.verify, data, result, received),
            partial(_as_last_release, last.rp_check_verify, row, last_result, last_received),
        )
        least = LEAST_SHARES.get(dtype) if kind == "exact" else None
        aim = target(f"each at least {least}", min(fill, check) >= least * copy) if least else ""
        cells = [
            f"{now:.1f} | {now / copy:.2f} ({before / copy:.2f})"
            for now, before in ((fill, last_fill), (check, last_check))
        ]
        rows.append([kind, dtype, op or "none", f"{copy:.1f}", *cells, aim])
    header = ["data", "dtype", "op", "memcpy", "fill", "fill / memcpy", "check", "check / memcpy", "target"]
    print_table(f"One core, 256 MiB, 2 ranks, GB/s; {LAST_RELEASE} in brackets", header, rows)


def large_cases() -> None:
    folder = out_folder("checker")
    (folder / "config.yaml").write_text(json.dumps({"suites": SUITES}))
    run = ["run", "--config", str(folder / "config.yaml"), "--out", str(folder / "results"), "--fresh"]
    if subprocess.run([sys.executable, "-m", "rankproof", *run], stdout=subprocess.DEVNULL).returncode == 2:
        sys.exit("the large cases did not run")
    cases, ranks = (
        pd.read_csv(folder / "results" / f"{name}.csv", dtype={"case_id": str}) for name in ("cases", "ranks")
    )
    phases = [f"host_{phase}_bytes" for phase in ("allocation", "first_call", "growth")]
    ranks["added_mib"] = (ranks[phases].sum(axis=1) - ranks["payload_bytes"]) / MIB
    worst = ranks.groupby(["suite", "case_id"])[["added_mib", "first_bad_index"]].max()
    rows = []
    for case in cases.join(worst, on=["suite", "case_id"]).to_dict("records"):
        count, added, index = case["bytes"] // ITEMSIZE[case["dtype"]], case["added_mib"], case["first_bad_index"]
        outcome, aim = case["status"], target("PASS", case["status"] == "PASS")
        if pd.notna(case["injected"]):
            outcome, aim = f"{outcome} at {index:,.0f}", target("FAIL at the last index", index == count - 1)
        elif count == FLOATS:  # our kernels take no scratch space, so all that is added is the checker's
            aim = target("PASS, at most 64 MiB", case["status"] == "PASS" and added <= 64)
        rows.append([case["suite"], case["backend"], f"{count:,} {case['dtype']}", outcome, f"{added:.1f}", aim])
    header = ["case", "backend", "elements per rank", "outcome", "MiB per rank beyond the buffers", "target"]
    print_table("all_reduce on 2 ranks, every element checked", header, rows)


if __name__ == "__main__":
    run_parts(__doc__, speed, large_cases)
