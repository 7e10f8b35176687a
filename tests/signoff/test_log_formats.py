import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from rankproof.analysis.importing.cases import case_rows
from rankproof.analysis.importing.reader import read_log
from rankproof.analysis.judging.verdict import decide
from rankproof.analysis.rows import records
from rankproof.model.errors import UsageError
from tests.signoff.logs import OLD_COLUMNS, hccl_log, imb_log, imported, nccl_log, nccl_row, osu_log, pto_log

OSU = "# Size       Avg Latency(us)"
HCCL_ROWS = [f"{size} | 20.50 | 0.1 | success" for size in (1024, 2048, 4096)]
PUT = ["--- Demo 1: Multi-core TPUT_ASYNC ---", *(f"[TPUT_ASYNC_MC PASS] Rank {rank}: slot[0]=[0]" for rank in (1, 0))]
RING = "--- Demo 3: Ring TPUT_ASYNC ---"


def old_nccl(error, dtype="float", **options):
    return nccl_log(
        f"  1024 256 {dtype} sum 10.0 0.10 0.10 {error} 11.0 0.09 0.09 0e+00", columns=OLD_COLUMNS, **options
    )


STATUSES = {
    "wrong count under an OK footer": (nccl_log(nccl_row(wrong=3)), "FAIL PASS"),
    "pasted from a page": (nccl_log(nccl_row()).replace(" ", "\xa0"), "PASS PASS"),
    "coloured": (nccl_log(f"\x1b[1;32m{nccl_row()}\x1b[0m"), "PASS PASS"),
    "wrong count with an exponent": (nccl_log(nccl_row(wrong="1.04858e+06")), "FAIL PASS"),
    "failing footer under clean rows": (nccl_log(nccl_row(), footer="2 FAILED"), "PASS PASS FAIL"),
    "zeros with checking off": (nccl_log(nccl_row(), validation=0), "UNCHECKED UNCHECKED"),
    "no footer": (nccl_log(nccl_row(), footer=""), "PASS PASS CRASH"),
    "no row": (nccl_log(), "CRASH"),
    "row cut short": (nccl_log("  1024 256 float sum -1", nccl_row(2048)), "CRASH PASS PASS"),
    "crash before the footer": (nccl_log(nccl_row(), "gpu1: Test CUDA failure common.cu:9"), "PASS PASS CRASH"),
    "crash before the banner": ("Segmentation fault\n" + nccl_log(nccl_row()), "CRASH PASS PASS"),
    "exit status of wrong data": (nccl_log(nccl_row(wrong=1)) + "srun: error: a: task 0: Exited", "FAIL PASS"),
    "small error": (old_nccl("5e-07"), "PASS PASS"),
    "large error": (old_nccl("3e-01"), "FAIL PASS"),
    "error in integers": (old_nccl("1e+00", "int32"), "FAIL PASS"),
    "error of nan": (old_nccl("nan"), "FAIL PASS"),
    "starred error": (old_nccl("5e-07*"), "FAIL PASS"),
    "OSU validation": (osu_log("Allreduce Latency", OSU + "  Validation", "4 1.00 Pass", "8 1.10 Fail"), "PASS FAIL"),
    "OSU row cut": (osu_log("Allreduce Latency", OSU, "4 1.00", "8 1."), "UNCHECKED CRASH"),
    "OSU out of time": (osu_log("Allreduce Latency", OSU, "4 1.00", "*** JOB 1 CANCELLED AT 9"), "UNCHECKED CRASH"),
    "IMB defects": (imb_log("Bcast", "4 9 1.0 2.0 1.5 0.00", "8 9 1.0 2.0 1.5 0.50", extra="defects"), "PASS FAIL"),
    "IMB gives up": (imb_log("Bcast", "4 out-of-mem.; needed X=1 GB", "8 time-out.; Time limit"), "SKIP NOT_RUN"),
    "hccl unchecked": (hccl_log("1024 | 20.50 | 0.1 | NULL", largest=1024), "UNCHECKED"),
    "hccl failed": (hccl_log(*HCCL_ROWS[:2], "4096 | 20.50 | 0.1 | failed"), "PASS PASS FAIL"),
    "hccl other rank": (hccl_log(*HCCL_ROWS, "local rank_id 3, check result failed, 2048 | 9"), "PASS FAIL PASS"),
    "hccl rank without size": (hccl_log(*HCCL_ROWS, "rank id 3, check result failed"), "PASS PASS PASS FAIL"),
    "hccl stops early": (hccl_log(*HCCL_ROWS, largest=8192), "PASS PASS PASS CRASH"),
    "hccl steps past its end": (hccl_log(*HCCL_ROWS, largest=8000), "PASS PASS PASS"),
    "PTO": (pto_log(*PUT), "PASS"),
    "PTO silent rank": (pto_log(*PUT[:2]), "CRASH"),
    "PTO wrong rank": (pto_log(*PUT, RING, "[RING_TPUT_ASYNC FAIL] Rank 1: recvBuf[0][3] = 0"), "PASS FAIL"),
    "PTO without devices": (pto_log(RING, "[SKIP] Need 2 NPUs"), "SKIP"),
    "PTO without demos": (pto_log(), "CRASH"),
    "PTO without closing": (pto_log(*PUT, closing=""), "PASS CRASH"),
}


@pytest.mark.parametrize(("text", "statuses"), STATUSES.values(), ids=STATUSES)
def test_statuses(text, statuses, tmp_path):
    results = imported(tmp_path, text).results
    assert results.cases["status"].tolist() == statuses.split()
    assert decide(results).passed == (set(statuses.split()) == {"PASS"})


BROKEN_ROW = "  1024 256 float sum -13f2a:9:9 [0] NCCL INFO x\n[1] 55\n  10.0 0.10 0.10 07be:9:9 [0] NCCL INFO y\n"
CELLS = {
    "row broken by debug lines": (
        nccl_log(BROKEN_ROW + "  11.0 0.09 0.09 0"),
        {"bytes": 1024, "time_us": 10, "wrong": 0, "status": "PASS"},
    ),
    "tags inside a row": (
        "".join(f"[1,0]<stdout>:{line}\n" for line in nccl_log(nccl_row()).splitlines()).replace(
            "-1", "-1[1,0]<stdout>:"
        ),
        {"time_us": 10, "status": "PASS"},
    ),
    "further columns": (
        nccl_log(
            "  1024 256 half prod 1 10.0 0.2 0.2 0 9.0 2.5 11.0 0.1 0.1 0 9.5 2.0 2026-01-05 10:00:00",
            columns="size count type redop root" + " cputime algbw busbw #wrong i_min i_cv%" * 2 + " timestamp",
            name="reduce",
        ),
        {"time_us": 10, "dtype": "float16", "op": "prod", "root": 1, "status": "PASS"},
    ),
    "blank redop": (
        nccl_log("  1024 128 float      1  10.0 0.2 0.1 0 11.0 0.1 0.1 0", name="gather"),
        {"collective": "gather", "op": "", "root": 1, "time_us": 10},
    ),
    "bandwidth rounded to nothing": (nccl_log(nccl_row(8, 16.0)), {"algbw_gb_s": 0.0005, "busbw_gb_s": 0.0005}),
    "rccl in place only": (
        nccl_log(
            "  8 2 float sum -1 10.0 0.0 0.0 0", columns="size count type redop root time algbw busbw #wrong"
        ).replace("#   size", "rccl-tests: Version develop:1a2b\n#     in-place\n#   size"),
        {"backend": "rccl", "in_place": True, "time_us": 10},
    ),
    "OSU in full": (
        osu_log("Scatter Latency", OSU + " Min Latency(us) Max Latency(us) Iterations", "8 2.00 1.00 3.00 100"),
        {"collective": "scatter", "bytes": 32, "time_us": 2, "busbw_gb_s": 0.012},
    ),
    "OSU reduce_scatter": (osu_log("Reduce_scatter Latency", OSU, "16 2.00"), {"bytes": 16}),
    "OSU barrier": (osu_log("Barrier Latency", "# Avg Latency(us)", "   3.25"), {"bytes": 0, "time_us": 3.25}),
    "OSU non-blocking": (
        osu_log(
            "Non-blocking All-to-All Latency", "# Size Overall(us) Coll. Init(us) Pure Comm.(us)", "8 9.00 1.00 4.00"
        ),
        {"collective": "ialltoall", "bytes": 32, "time_us": 4},
    ),
    "OSU bandwidth": (osu_log("Bandwidth", "# Size  Bandwidth (MB/s)", "1000 250.00"), {"time_us": 4}),
    "IMB reduce_scatter": (imb_log("Reduce_scatter", "8 9 1.0 2.0 1.5"), {"bytes": 32, "time_us": 1.5}),
    "IMB 2018 reduce_scatter": (imb_log("Reduce_scatter", "8 9 1.0 2.0 1.5", version="2018 Update 1"), {"bytes": 8}),
    "PTO": (pto_log(*PUT), {"algorithm": "put", "ranks": 2, "bytes": 2048, "dtype": "int32", "time_us": None}),
    "PTO blame": (pto_log(*PUT[:2], "[TPUT_ASYNC_MC FAIL] Rank 0: recvBuf[1][3] = 0"), {"blamed_ranks": "0"}),
}


@pytest.mark.parametrize(("text", "cells"), CELLS.values(), ids=CELLS)
def test_cells(text, cells, tmp_path):
    first = records(imported(tmp_path, text, ranks=4).results.cases)[0]
    assert {name: first[name] for name in cells} == pytest.approx(cells)


def test_an_osu_run_that_stops_early_is_remarked_on(tmp_path):
    (note,) = imported(tmp_path, osu_log("Allreduce Latency", OSU, "4 1.00"), ranks=2).notes
    assert "stops at 4 bytes" in note


@settings(max_examples=150)
@given(
    text=st.sampled_from([text for text, _ in (*STATUSES.values(), *CELLS.values())]),
    place=st.floats(0, 1),
    lost=st.integers(0, 30),
    added=st.text("0123456789 .e+-*|#\nN/A", max_size=25),
)
def test_a_damaged_log_is_read_or_refused(tmp_path_factory, text, place, lost, added):
    start, log = int(place * len(text)), tmp_path_factory.getbasetemp() / "damaged.log"
    log.write_text(text[:start] + added + text[start + lost :])
    try:
        runs = read_log(log)
    except UsageError as error:
        assert "damaged.log" in str(error)
    else:
        assert all(case_rows(run, {}) for run in runs)
