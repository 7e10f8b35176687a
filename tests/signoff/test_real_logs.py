"""Public logs of the real tools, against what each is known to say."""

import json

import pandas as pd
import pytest

from rankproof.analysis.importing import import_logs
from rankproof.analysis.importing.printed import collective_name
from tests.support import SHARED, require

LOGS = SHARED / "logs"


@pytest.fixture(scope="module")
def expected():
    require(LOGS.is_dir(), "the collection of real logs")
    return json.loads((LOGS / "expected.json").read_text())


def known(value):
    return None if pd.isna(value) else value


def check_run(cases, said, own_bandwidth):
    printed = cases[cases["bytes"].notna() & ~cases["in_place"]]
    assert len(printed) == said["data_rows"]
    assert known(cases["wrong"].sum(min_count=1)) == said["total_wrong"]
    assert ("CRASH" not in set(cases["status"])) == said["complete"]
    assert "FAIL" not in set(cases["status"])
    if said["data_rows"]:
        last = printed.iloc[-1]
        assert last["time_us"] == said["last_time_us"]
        assert last["bytes"] == said["last_size_bytes"] * (last["ranks"] if said.get("tool") == "imb" else 1)
        if own_bandwidth:
            assert (last["algbw_gb_s"], last["busbw_gb_s"]) == (said["last_algbw"], said["last_busbw"])


def test_each_log_gives_what_it_says(expected, subtests):
    for name, said in expected.items():
        with subtests.test(name):
            cases = import_logs([LOGS / name]).results.cases
            check_run(cases, said, said["tool"] == "nccl-tests")
            assert known(cases["ranks"].iloc[-1]) == said["ranks"]
            assert not cases.duplicated(["suite", "case_id"]).any()
            for run in said.get("runs", ()):
                check_run(cases[cases["collective"] == collective_name(run["collective"])], run, True)
            if "runs" not in said:
                named = collective_name(said["collective"]) if said["collective_named_in_file"] else ""
                assert set(cases["collective"]) == {named}
            if "ranks_per_table" in said:
                assert cases["ranks"].tolist() == said["ranks_per_table"]


@pytest.mark.parametrize(
    ("name", "statuses"),
    [
        ("nccl_allreduce_check_off.log", {"UNCHECKED": 22}),
        ("nccl_k8s_tag_output_info.log", {"PASS": 60}),
        ("nccl_crash_then_ok.log", {"CRASH": 1, "PASS": 10, "UNCHECKED": 10}),
        ("osu_alltoall_validation.log", {"PASS": 21}),
        ("osu_allreduce_plain.log", {"UNCHECKED": 19}),
        ("hccl_allreduce.log", {"PASS": 14}),
    ],
)
def test_statuses(expected, name, statuses):
    assert import_logs([LOGS / name]).results.cases["status"].value_counts().to_dict() == statuses


@pytest.mark.parametrize("prefix", ["[1,0]<stdout>:", " 0: ", "[0] ", "2026-01-05T10:00:01.5Z ", "node7: ", "    "])
def test_a_prefix_and_windows_line_ends_change_nothing(expected, prefix, tmp_path):
    for name in expected:
        lines = (LOGS / name).read_text().splitlines()
        (tmp_path / name).write_bytes("".join(f"{prefix}{line}\r\n" for line in lines).encode("utf-8-sig"))
    clean, dressed = (import_logs([folder / name for name in expected]).results.cases for folder in (LOGS, tmp_path))
    pd.testing.assert_frame_equal(clean.drop(columns="reason"), dressed.drop(columns="reason"))


def test_one_file_may_hold_every_tool(expected, tmp_path):
    (tmp_path / "job.out").write_text("\n".join((LOGS / name).read_text() for name in expected))
    apart = import_logs([LOGS / name for name in expected]).results.cases
    together = import_logs([tmp_path / "job.out"]).results.cases
    pd.testing.assert_frame_equal(apart.drop(columns=["suite", "log"]), together.drop(columns=["suite", "log"]))


@pytest.mark.parametrize("name", ["nccl_2_18_allreduce.log", "hccl_allreduce.log", "imb_allgather_multi.log"])
def test_a_log_cut_anywhere_is_a_crash(expected, name, tmp_path):
    text = (LOGS / name).read_text()
    end = max(text.rfind(closing) for closing in ("Out of bounds", "success", "MPI_Finalize"))
    for length in range(200, end, end // 25):
        (tmp_path / name).write_text(text[:length])
        assert "CRASH" in set(import_logs([tmp_path / name]).results.cases["status"]), length
