"""The algorithms of real MPI libraries: found, forced, checked, and turned into settings."""

import math
import sys
from pathlib import Path

import pytest
import yaml

from rankproof.analysis import tables
from rankproof.analysis.judging.floors import apply_floors
from rankproof.analysis.results import Results, new_manifest
from rankproof.analysis.tuning.choices import Choice, choose
from rankproof.analysis.tuning.gains import against_default
from rankproof.analysis.tuning.settings_files import intel_variables, open_mpi_rules, write_tuning
from rankproof.model.algorithms import DYNAMIC_RULES, Algorithm
from rankproof.model.case import Case
from rankproof.model.errors import UsageError
from rankproof.model.launch import Launch
from rankproof.model.mpi_kinds import INTEL_MPI, MPICH, OPEN_MPI
from rankproof.model.plan import Plan
from rankproof.model.work import Cases
from rankproof.plan.algorithms import require_offered, with_algorithms
from rankproof.plan.draft import draft_plan
from rankproof.plan.loader import parse_config
from rankproof.plan.request import Request
from rankproof.report import write_reports
from tests.support.pipeline import Running, run_stages

SUITE = {"name": "s", "backends": "mpi", "ranks": 3, "sizes": 48, "timing": 0, "iterations": 2, "algorithms": "library"}
# With no limits known beforehand, each library has to refuse by itself, which also shows that it was really forced.
WITHOUT_LIMITS = (
    "from rankproof.model.algorithms import _LIMITS as l; l.clear(); import tests.support.stages as s; s.main()"
)


def run_without_limits(folder, config):
    return Running(folder, config, command=(sys.executable, "-P", "-c", WITHOUT_LIMITS)).finish()


def config_of(**suite):
    return parse_config({"suites": [SUITE | suite]}, Path("c.yaml"))


def test_mpich_confirms_what_ran(tmp_path):
    ran = run_without_limits(
        tmp_path, {"suites": [SUITE | {"collectives": ["all_reduce", "broadcast", "barrier"], "sizes": 4}]}
    )
    rows = ran.cases.set_index(["collective", "algorithm"]).loc["all_reduce"]
    assert ran.code == 0
    assert len(ran.manifest["launches"]) == 1
    assert list(rows.index[rows["status"] != "PASS"]) == ["reduce_scatter_allgather"]
    assert "not usable for the provided arguments" in rows["reason"]["reduce_scatter_allgather"]
    assert rows["case_id"]["auto"] == Case("mpi", "all_reduce", 3, 1, op="sum").case_id
    assert (rows["reason"]["ring"], rows["reason"]["smp"]) == ("", "algorithm requested, not confirmed")


@pytest.mark.parametrize("name", ["openmpi", "openmpi4"])
def test_open_mpi_switches_within_a_launch(tmp_path, installation, name):
    config = {"mpi": {"site": installation(name)}, "suites": [SUITE | {"collectives": "all_to_all"}]}
    ran = run_without_limits(tmp_path, config)
    rows = ran.cases.set_index("algorithm")
    passing = dict.fromkeys(["auto", "linear", "pairwise", "modified_bruck", "linear_sync"], "PASS")
    assert rows["status"].to_dict() == passing | {"two_proc": "SKIP"}
    assert "MPI_ERR_UNSUPPORTED_OPERATION" in rows["reason"]["two_proc"]
    assert rows["reason"]["pairwise"] == "algorithm requested, not confirmed"
    assert (len(ran.manifest["launches"]), ran.manifest["warnings"]) == (1, [])


def test_open_mpi_follows_our_rules_file(tmp_path, installation):
    """two_proc fails on three ranks, so a failure shows where the rule holds."""
    choice = Choice(Algorithm(OPEN_MPI, "all_to_all", "two_proc", 5, True), 3, 48, 96)
    (tmp_path / "rules").write_text("\n".join(open_mpi_rules([choice])) + "\n")
    variables = DYNAMIC_RULES | {"OMPI_MCA_coll_tuned_dynamic_rules_filename": tmp_path / "rules"}
    suite = SUITE | {"collectives": "all_to_all", "algorithms": "auto", "sizes": [36, 96, 48]}
    ran = run_stages(
        tmp_path, {"mpi": {"o": installation("openmpi")}, "environments": {"e": variables}, "suites": suite}
    )
    assert ran.cases.set_index("bytes")["status"].to_dict() == {36: "PASS", 96: "PASS", 48: "CRASH"}


def test_intel_mpi_takes_a_preset_and_our_conditions(tmp_path, installation):
    preset = Algorithm(INTEL_MPI, "broadcast", "preset_2", 2, False)
    variables = intel_variables([Choice(preset, 2, 8, 64), Choice(preset, 4, 0, math.inf)])
    assert variables == {"I_MPI_ADJUST_BCAST": "2:8-63@2-2;2:0-2147483647@4-4"}
    suite = SUITE | {"collectives": "all_reduce", "algorithms": "preset_3", "ranks": 2}
    ran = run_stages(tmp_path, {"mpi": {"i": installation("intel")}, "environments": {"e": variables}, "suites": suite})
    assert ran.cases[["algorithm", "status"]].to_numpy().tolist() == [["preset_3", "PASS"]]
    assert ran.manifest["warnings"] == []


def test_fixed_algorithms_share_launches_and_stated_limits_skip():
    offered = [Algorithm(OPEN_MPI, name, "ring", 3, False) for name in ("all_gather_v", "all_reduce", "barrier")]
    offered.append(Algorithm(OPEN_MPI, "all_gather_v", "two_proc", 5, False))
    cases = tuple(Case("mpi", name, 3, 6, shares="ramp") for name in ("all_gather_v", "all_reduce", "barrier"))
    suite = config_of(collectives=[case.collective for case in cases]).suites[0]
    launches, [skipped] = with_algorithms(suite, Launch("s", "mpi", 3, work=Cases(cases)), offered)
    assert [len(launch.cases) for launch in launches] == [3, 2, 1]
    assert launches[0].cases == cases
    assert launches[1].stack.variables["OMPI_MCA_coll_tuned_allgatherv_algorithm"] == "3"
    assert skipped.reason == "Open MPI's two_proc needs exactly 2 ranks"


def test_names():
    offered = [Algorithm(MPICH, "all_reduce", "recursive_doubling", 3, True)]
    require_offered(config_of(algorithms="Recursive-Doubling").suites[0], offered)
    with pytest.raises(UsageError, match=r"valid ones are .*recursive_doubling"):
        require_offered(config_of(algorithms="ring").suites[0], offered)
    assert config_of(algorithms="all").suites[0].library_algorithms == []
    assert config_of(algorithms="ring", backends=["host", "mpi"]).suites[0].library_algorithms == []
    with pytest.raises(UsageError, match="for the backends mpi and nccl-native"):
        config_of(backends="gloo")
    settings = {"environments": {"a": {}, "b": {}}, "versus": {"old": "a", "new": "b"}, "suites": [SUITE]}
    with pytest.raises(UsageError, match="versus cannot take"):
        draft_plan(Request(Path("out"), None), parse_config(settings, Path("c.yaml")))


def timed_results(times, timing=0.05):
    """`times` has microseconds by algorithm, at 64 B and at 4 KiB; None is wrong data."""
    rows = [
        tables.case_row(Case("mpi", "all_reduce", 2, count, op="sum", algorithm=name))
        | {"suite": "s", "status": "PASS" if time else "FAIL", "time_us": time, "timer": "native"}
        for name, each in times.items()
        for count, time in zip((16, 1024), each, strict=True)
    ]
    manifest = new_manifest("run", "2026-01-01T00:00:00+00:00", config_of(timing=timing).resolved())
    return Results(manifest, tables.make_table(tables.CASES, rows))


def test_only_measured_times_count_and_so_do_those_that_missed_a_floor():
    times = {"auto": (1, 10), "ring": (2, 5)}
    assert against_default(timed_results(times, timing=0)).empty
    results = timed_results(times)
    results.cases = apply_floors(results.cases, [{"time_us": 1.5}])
    assert against_default(results)[["default_us", "time_us"]].to_numpy().tolist() == [[1, 2], [10, 5]]


def test_the_best_is_chosen_among_sound_algorithms(tmp_path):
    results = timed_results({"auto": (1, 10), "ring": (2, 5), "tree": (0.98, 9), "wrong": (0.1, None)})

    def offered(library):
        return [Algorithm(library, "all_reduce", name, 4, True) for name in ("ring", "tree", "wrong")]

    def chosen(library):
        return [(each.algorithm.name, *each[1:]) for each in choose(against_default(results), offered(library), 0.05)]

    assert chosen(OPEN_MPI) == [("ring", 2, 4096, 8193)]
    assert chosen(MPICH) == [("tree", 0, 0, math.inf)]  # one for all sizes, so it may lose at none

    plan = Plan(results.manifest["config"], [Launch("s", "mpi", 2)], [], algorithms={"": offered(OPEN_MPI)})
    write_tuning(results, plan, tmp_path)
    config = parse_config(yaml.safe_load((tmp_path / "tuning/embedded.yaml").read_text()), tmp_path / "c.yaml")
    rules = Path(config.environments["tuned"]["OMPI_MCA_coll_tuned_dynamic_rules_filename"])
    assert "4096 4 4 0 # ring" in rules.read_text()
    assert len(draft_plan(Request(tmp_path, tmp_path / "c.yaml"), config).plan.launches) == 2
    write_reports(results, tmp_path)
    page = " ".join((tmp_path / "report.html").read_text().split())
    assert "than its best algorithm in 1 of 2 cases" in page
    assert "tuning/embedded.yaml" in page
