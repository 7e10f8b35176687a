import json

import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from rankproof.analysis.importing.cases import case_rows
from rankproof.analysis.importing.reader import read_log
from rankproof.analysis.judging.verdict import decide
from rankproof.analysis.rows import records
from rankproof.model.common.errors import UsageError
from tests.signoff.logs import (
    OLD_COLUMNS,
    hccl_log,
    imb_log,
    imported,
    mscclpp_log,
    nccl_log,
    nccl_row,
    osu_log,
    pto_log,
    sample,
    ucc_log,
)

OSU = "# Size       Avg Latency(us)"
HCCL_ROWS = [f"{size} | 20.50 | 0.1 | success" for size in (1024, 2048, 4096)]
PUT = ["--- Demo 1: Multi-core TPUT_ASYNC ---", *(f"[TPUT_ASYNC_MC PASS] Rank {rank}: slot[0]=[0]" for rank in (1, 0))]
RING = "--- Demo 3: Ring TPUT_ASYNC ---"
IMB_ROWS = ["4 9 1.0 2.0 1.5 0.00", "16 9 1.0 2.0 1.5 0.00"]
NCCL_2018, NCCL_JSON, ONECCL = map(sample, ("nccl_2018.log", "nccl_J.json", "oneccl.log"))
ONECCL_WRONG = "allreduce recv_bufs: buf_idx 0, rank_idx 0, elem_idx 1, expected 1, got 0\nFAILED\nBAD TERMINATION"
MSCCLPP_ROW = "        1024           256     8.00    0.13    0.13      0"
UCC_ROW = "         256        1024        4.00        3.00        5.00"
UCC_CLOSING = "Total time: 0.005 ms"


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
    "time of nan": (nccl_log(nccl_row(time=float("nan"))), "CRASH SKIP"),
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
    "OSU one-sided": (sample("osu_acc_passed.log"), "PASS PASS PASS"),
    "OSU one-sided wrong": (sample("osu_acc_failed.log"), "PASS FAIL PASS"),
    "OSU one-sided skipped": (sample("osu_acc_passed.log").replace("passed", "skipped"), "UNCHECKED " * 3),
    "OSU one-sided wrong on the target": (
        sample("osu_acc_passed.log") + "FAILED: MPI_SUM on MPI_CHAR had 3 of 30 tests fail data validation.",
        "PASS PASS PASS FAIL",
    ),
    "OSU row cut": (osu_log("Allreduce Latency", OSU, "4 1.00", "8 1."), "UNCHECKED CRASH"),
    "OSU out of time": (osu_log("Allreduce Latency", OSU, "4 1.00", "*** JOB 1 CANCELLED AT 9"), "UNCHECKED CRASH"),
    "IMB defects": (imb_log("Bcast", "4 9 1.0 2.0 1.5 0.00", "8 9 1.0 2.0 1.5 0.50", extra="defects"), "PASS FAIL"),
    "IMB gives up": (imb_log("Bcast", "4 out-of-mem.; needed X=1 GB", "8 time-out.; Time limit"), "SKIP NOT_RUN"),
    "IMB-MT ran nothing": (imb_log("BcastMT", "# NO SUCCESSFUL EXECUTIONS"), "FAIL CRASH"),
    "IMB error, then an abort": (sample("imb_check_error_abort.log"), "PASS FAIL CRASH"),
    "IMB error beside no defect": (sample("imb_check_error_noabort.log"), "PASS FAIL"),
    "IMB error of a whole gather": (
        imb_log("Allgather", *IMB_ROWS, "2: Error Allgather,size = 16,sample #0", extra="defects"),
        "FAIL PASS",
    ),
    "IMB error after the next title": (
        imb_log("Bcast", *IMB_ROWS, "# Benchmarking Reduce", "2: Error Bcast,size = 16,sample #0", extra="defects"),
        "PASS FAIL",
    ),
    "IMB error without a size": (
        imb_log("Bcast", *IMB_ROWS, "Process 1: Got invalid buffer:", extra="defects"),
        "PASS PASS FAIL",
    ),
    "2018": (NCCL_2018, "PASS PASS PASS PASS"),
    "2018 large error": (NCCL_2018.replace("0e+00", "3e-01", 1).replace("0 OK", "1 FAILED"), "FAIL PASS PASS PASS"),
    "2018 unchecked": (NCCL_2018.replace("0e+00", "\tN/A"), "UNCHECKED UNCHECKED UNCHECKED UNCHECKED"),
    "2018 without footer": (NCCL_2018.partition(" Out of")[0], "PASS PASS PASS PASS CRASH"),
    "JSON": (NCCL_JSON, "PASS PASS"),
    "JSON indented": (json.dumps(json.loads(NCCL_JSON), indent=2), "PASS PASS"),
    "JSON sorted": (json.dumps(json.loads(NCCL_JSON), indent=2, sort_keys=True), "PASS PASS"),
    "JSON with words of a crash in env": (NCCL_JSON.replace('"env": []', '"env": ["A=oom_kill"]'), "PASS PASS"),
    "JSON wrong": (NCCL_JSON.replace('"nwrong": 0.0', '"nwrong": 3.000000', 1), "FAIL PASS"),
    "JSON unchecked": (NCCL_JSON.replace('"nwrong": 0.0', '"nwrong": null'), "UNCHECKED UNCHECKED"),
    "JSON flag as text": (NCCL_JSON.replace('"okay": true', '"okay": "true"'), "PASS PASS"),
    "JSON failing": (NCCL_JSON.replace('"okay": true', '"okay": "false"'), "PASS PASS FAIL"),
    "JSON too slow": (NCCL_JSON.replace('"unchecked"', '"false"'), "PASS PASS FAIL"),
    "JSON cut in a row": (NCCL_JSON.partition('"in_place"')[0], "PASS CRASH CRASH"),
    "oneCCL": (ONECCL, "PASS PASS"),
    "oneCCL check off": (ONECCL.replace("last", "off"), "UNCHECKED UNCHECKED"),
    "oneCCL without options": (ONECCL[ONECCL.index("datatype") :], "UNCHECKED UNCHECKED"),
    "oneCCL wrong": (ONECCL.replace("# All done", ONECCL_WRONG), "PASS PASS FAIL"),
    "oneCCL without closing": (ONECCL.replace("# All done", ""), "PASS PASS CRASH"),
    "mscclpp wrong": (mscclpp_log(MSCCLPP_ROW, MSCCLPP_ROW[:-1] + "7", footer="1 FAILED"), "PASS FAIL"),
    "mscclpp unchecked": (mscclpp_log(MSCCLPP_ROW[:-1], validation=0), "UNCHECKED"),
    "mscclpp cut": (mscclpp_log(MSCCLPP_ROW[:-1], footer=""), "CRASH CRASH"),
    "UCC error": (ucc_log("Bcast", UCC_ROW, "UCC perftest error: Out of memory"), "UNCHECKED CRASH"),
    "UCC without closing": (ucc_log("Bcast", UCC_ROW, mode="isolated"), "UNCHECKED CRASH"),
    "UCC row cut": (ucc_log("Bcast", UCC_ROW[:-10]), "CRASH"),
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
            columns="size count type redop root" + " time algbw busbw #wrong i_min i_cv%" * 2 + " timestamp",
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
    "OSU message rate": (
        osu_log(
            "Multiple Bandwidth", "# [ pairs: 3 ] [ window size: 64 ]", "# Size MB/s Messages/s", "1 0.01 12500.00"
        ),
        {"time_us": 80, "ranks": 6, "algorithm": "auto"},
    ),
    "OSU derived datatype": (osu_log("Broadcast Latency", OSU + " Transmit Size", "8 2.00 4"), {"bytes": 8}),
    "OSU init": (osu_log("Init", "nprocs: 2, min: 106 ms, max: 137 ms, avg: 121 ms"), {"ranks": 2, "time_us": 121e3}),
    "CPU time of a slow row": (
        nccl_log(nccl_row()).replace(" time ", " cputime "),
        {"time_us": None, "status": "PASS"},
    ),
    "JSON CPU time": (
        NCCL_JSON.replace('"time"', '"cpu_time"').replace('"alg_bw": 0.32', '"alg_bw": 2.0'),
        {"time_us": 2.048},
    ),
    "IMB reduce_scatter": (imb_log("Reduce_scatter", "8 9 1.0 2.0 1.5"), {"bytes": 32, "time_us": 1.5}),
    "IMB 2018 reduce_scatter": (imb_log("Reduce_scatter", "8 9 1.0 2.0 1.5", version="2018 Update 1"), {"bytes": 8}),
    "IMB error": (
        imb_log("Bcast", "3: Error Bcast,size = 4,sample #0", *IMB_ROWS, extra="defects"),
        {"blamed_ranks": "3", "wrong": None, "time_us": None, "cause": "wrong data", "dtype": ""},
    ),
    "2018": (NCCL_2018, {"ranks": 2, "bytes": 1024, "time_us": 20, "dtype": "float32", "op": "sum", "nodes": 1}),
    "JSON": (NCCL_JSON, {"collective": "all_reduce", "ranks": 2, "nodes": 2, "bytes": 4096, "time_us": 12.8}),
    "JSON lists a GPU per process": (NCCL_JSON.replace('"ngpus": 1', '"ngpus": 8'), {"ranks": 16}),
    "oneCCL": (ONECCL, {"collective": "all_reduce", "ranks": 2, "bytes": 4, "time_us": 20.3, "op": "sum"}),
    "oneCCL gathers shards": (ONECCL.replace("allreduce", "allgatherv"), {"bytes": 8, "op": ""}),
    "oneCCL adds times up": (ONECCL.replace("allreduce", "allreduce bcast"), {"collective": "all_reduce+broadcast"}),
    "mscclpp in place": (
        mscclpp_log(MSCCLPP_ROW),
        {"backend": "mscclpp", "algorithm": "kernel 3", "ranks": 2, "time_us": 8, "in_place": True},
    ),
    "mscclpp out of place": (mscclpp_log(MSCCLPP_ROW.replace("256", "256" + " " * 33)), {"in_place": False}),
    "UCC": (ucc_log("Allgather", UCC_ROW, closing=UCC_CLOSING), {"bytes": 4096, "time_us": 4, "dtype": "float32"}),
    "UCC all_to_all": (ucc_log("Alltoall", UCC_ROW, closing=UCC_CLOSING), {"bytes": 1024}),
    "old UCC all_to_all": (ucc_log("Alltoall", UCC_ROW), {"bytes": 4096}),
    "UCC barrier": (ucc_log("Barrier", "  N/A  N/A  4.00  3.00  5.00"), {"bytes": 0, "time_us": 4}),
    "PTO": (pto_log(*PUT), {"algorithm": "put", "ranks": 2, "bytes": 2048, "dtype": "int32", "time_us": None}),
    "PTO blame": (pto_log(*PUT[:2], "[TPUT_ASYNC_MC FAIL] Rank 0: recvBuf[1][3] = 0"), {"blamed_ranks": "0"}),
}


@pytest.mark.parametrize(("text", "cells"), CELLS.values(), ids=CELLS)
def test_cells(text, cells, tmp_path):
    first = records(imported(tmp_path, text, ranks=4).results.cases)[0]
    assert {name: first[name] for name in cells} == pytest.approx(cells)


BLOCKING = "# Blocking Enabled: wait and barrier after each {}\n# Using"
PACINGS = {
    "back_to_back": [
        nccl_log(nccl_row()),
        NCCL_2018,
        NCCL_JSON,
        ONECCL,
        mscclpp_log(MSCCLPP_ROW),
        hccl_log(*HCCL_ROWS),
        ucc_log("Bcast", UCC_ROW, mode="streaming"),
        osu_log("Latency", OSU, "4 1.00"),
        imb_log("Barrier", *IMB_ROWS),
        imb_log("Bcast", *IMB_ROWS, version="4.1"),
        imb_log("Bcast", "# IMB-MPI1 -sync off Bcast", *IMB_ROWS),
    ],
    "isolated": [
        osu_log("Broadcast Latency", OSU, "4 1.00"),
        osu_log("All-to-All Latency", OSU, "4 1.00"),
        imb_log("Bcast", *IMB_ROWS),
        ucc_log("Bcast", UCC_ROW),
        ONECCL.replace("last", "all"),
        nccl_log(nccl_row()).replace("# Using", BLOCKING.format("outer iteration (-n); time excludes barrier")),
    ],
    "": [nccl_log(nccl_row()).replace("# Using", BLOCKING.format("inner iteration (-m)"))],
}


@pytest.mark.parametrize("pacing", PACINGS)
def test_pacing_is_what_the_tool_does_between_its_clock_readings(pacing, tmp_path):
    cases = imported(tmp_path, *PACINGS[pacing]).results.cases
    assert cases.groupby("log")["pacing"].unique().map(list).tolist() == [[pacing]] * len(PACINGS[pacing])


def test_json_and_text_give_the_ids_of_the_first_release(tmp_path):
    as_json = NCCL_JSON.replace("birch", "alder")
    ids = imported(tmp_path, nccl_log(nccl_row(4096)), as_json).results.cases["case_id"].tolist()
    assert ids == 2 * ["8baf10b5db36", "407a269e31a1"]


@pytest.mark.parametrize("prefix", ["", "[1,0]<stdout>:", " 0: ", "2026-01-05T10:00:01.5Z "])
def test_tools_that_look_alike_share_a_file(prefix, tmp_path):
    texts = [NCCL_2018, nccl_log(nccl_row()), mscclpp_log(MSCCLPP_ROW), ONECCL, sample("imb_check_error_noabort.log")]
    texts += [ucc_log("Bcast", UCC_ROW), NCCL_JSON]
    texts = [text for text in texts for _ in range(2)]
    apart = imported(tmp_path, *texts).results.cases
    joined = "".join(f"{prefix}{line}\r\n" for text in texts for line in text.splitlines())
    together = imported(tmp_path, joined).results.cases
    pd.testing.assert_frame_equal(apart.drop(columns=["suite", "log"]), together.drop(columns=["suite", "log"]))


def test_json_cut_before_its_end_is_a_crash(tmp_path):
    log = tmp_path / "cut.json"
    for length in range(NCCL_JSON.index('"env"'), NCCL_JSON.index('"okay"')):
        log.write_text(NCCL_JSON[:length])
        assert read_log(log)[0].cut_short, length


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
        assert all(case_rows([run], {}) for run in runs)
