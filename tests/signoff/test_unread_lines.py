"""A line that looks like a benchmark's row is read, or else it is named."""

import pytest

from rankproof.analysis.judging.verdict import decide
from tests.signoff.logs import hccl_log, imb_log, imported, mscclpp_log, nccl_log, nccl_row, osu_log, sample, ucc_log

OSU_HEADER = "# Size       Avg Latency(us)"


def osu(*rows):
    return osu_log("Allreduce Latency", OSU_HEADER, *rows)


# How to make each tool's log from rows, and two of its rows.
TOOLS = {
    "nccl": (nccl_log, nccl_row(1024), nccl_row(2048)),
    "osu": (osu, "4                    1.00", "8                    1.25"),
    "imb": (lambda *rows: imb_log("Bcast", *rows), "  4  9  1.00  2.00  1.50", "  8  9  1.00  2.00  1.75"),
    "hccl": (
        lambda *rows: hccl_log(*rows, largest=1024),
        "1024 | 2.50 | 0.1 | success ",
        "2048 | 3.50 | 0.1 | success",
    ),
    "mscclpp": (mscclpp_log, "  1024  256  8.00  0.13  0.13  0", "  2048  512  9.00  0.23  0.23  0"),
    "ucc": (lambda *rows: ucc_log("Bcast", *rows), "  256  1024  4.00  3.00  5.00", "  512  2048  4.50  3.00  5.00"),
    "oneccl": (
        lambda *rows: sample("oneccl.log").replace("# All done", "\n".join([*rows, "# All done"])),
        "  16  16  20.10  20.50  20.30  0.99",
        "  32  16  21.10  21.50  21.30  0.99",
    ),
}
DAMAGES = {
    "behind a warning": lambda log, first, second: log(first, f"libibverbs: Warning: no driver{second}"),
    "under another host's prefix": lambda log, first, second: log(first, f"birch: {second}"),
    "on the line before": lambda log, first, second: log(f"{first}  {second}"),
    "above the first run": lambda log, first, second: f"{second}\n{log(first)}",
    "with decimal commas": lambda log, first, second: log(first, second.replace(".", ",")),
}


@pytest.mark.parametrize("damage", DAMAGES)
def test_a_row_is_never_lost_in_silence(damage, tmp_path):
    cases = imported(tmp_path, *(DAMAGES[damage](*tool) for tool in TOOLS.values())).results.cases
    noticed = cases["cause"].isin(["unread lines", "cut short"]).groupby(cases["log"]).any()
    assert dict(zip(TOOLS, noticed, strict=True)) == dict.fromkeys(TOOLS, True)


UNREAD = {
    "a table whose title we lack": (osu("4  1.00") + f"# OMB Python MPI Bcast Test\n{OSU_HEADER}\n4  9.00\n", 6),
    "a benchmark whose title we lack": (imb_log("Bcast", "4 9 1 2 1.5", "#bytes #repetitions t[usec]", "4 9 7.0"), 7),
    "no column of times": (imb_log("Bcast", "4 9 1.0 2.0 1.5").replace("[usec]", "[msec]"), 5),
    "another layout": (osu_log("Multiple Bandwidth", "#     1     2", "4   0.50   0.75", "8   1.00   1.50"), 3),
    "a time that is no number": (osu("4  1.00", "8  -nan"), 4),
    "figures with no size": (ucc_log("Bcast", "256 1024 4.00 3.00 5.00", "      1.25  1.00  1.50"), 10),
    "in a later run": (nccl_log(nccl_row()) + osu("4  1.00", "x 8  1.25"), 12),
}


@pytest.mark.parametrize(("text", "number"), UNREAD.values(), ids=UNREAD)
def test_an_unread_line_is_named_by_its_number(text, number, tmp_path):
    results, _, notes = imported(tmp_path, text, allow_unchecked=True)
    [reason] = results.cases.query("cause == 'unread lines'")["reason"]
    assert reason.startswith(f"line {number} looks like a benchmark's row and was not read")
    assert any(reason in note for note in notes)
    assert decide(results).word == "UNDECIDED"


def test_the_rest_of_a_jobs_output_is_not_taken_for_rows(tmp_path):
    chatter = """
        node1:71:71 [0] NCCL INFO AllReduce: 1024 Bytes -> Algo 1 proto 0 time 7.800000
        node1:71:71 [0] NCCL INFO Bootstrap : Using eth0:10.0.0.1<0>
        rank 0 10.0.0.1
         04:05:06 up 3 days,  2 users,  load average: 0.52, 0.58, 0.59
          0:  10  21
        |   0  NVIDIA H100   On  | 00000000:10:00.0 Off |    0 |
          1) gcc/12.2   2) cuda/12.1
        python3  3.11
        real 0m1.250s
    """
    cases = imported(tmp_path, chatter + osu("4  1.00") + chatter).results.cases
    assert cases["status"].tolist() == ["UNCHECKED"]


@pytest.mark.parametrize(
    "text",
    [
        osu("1  3.50", "2  3.75").rstrip() + osu("4  4.25"),
        osu("1  3.50", "2  3.75", "4  4.25").replace("(us)\n", "(us)"),
        sample("osu_row_on_header_line.log").replace(
            "Tue Mar  3 04:05:06 2026[1,0]<stdout>:4", "Wed Apr  1 0:0:0 1[1,0]<stdout>:4"
        ),
    ],
    ids=["two logs joined on one line", "a row on its header's line", "a date that changes"],
)
def test_rows_that_can_be_told_are_read(text, tmp_path):
    assert imported(tmp_path, text).results.cases["time_us"].tolist() == [3.5, 3.75, 4.25]
