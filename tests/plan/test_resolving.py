"""From a draft and what the survey found to a plan."""

import pytest

from rankproof.model.site.machine import usable_cores
from rankproof.model.survey import Findings, Survey
from rankproof.pipeline.results_folder import open_run
from rankproof.plan.draft import draft_plan
from rankproof.plan.request import Request
from rankproof.plan.resolve import resolve_plan

SUITE = {"backends": "mpi", "collectives": "all_reduce", "ranks": 1, "counts": [1, 2, 3]}
VERSUS = {"soc": "host", "environments": {"a": {}, "b": {}}, "versus": {"old": "a", "new": "b", "time": "1m"}}


def resolved(folder, config, **picked):
    """With a survey that found nothing."""
    request = Request(folder, config, **picked)
    draft = draft_plan(request, request.load_config())
    return resolve_plan(draft, Survey([Findings()] * len(draft.plan.launches), {}, "", True))[1]


def test_a_named_soc_has_rows_even_if_its_kernels_can_run_none(tmp_path):
    plan = resolved(tmp_path, {"soc": ["auto", "sm_90"], "suites": SUITE | {"ranks": 65}})
    assert {(row.suite, row.case.soc, row.reason) for row in plan.skipped} == {
        ("cuda-kernels", "sm_90", "cuda runs on at most 64 ranks")
    }


def test_the_ascend_kernels_skip_a_pacing_that_would_time_python(tmp_path):
    suite = {"backends": "ascend-sim", "collectives": "all_gather", "pacing": ["isolated", "back_to_back"]}
    plan = resolved(tmp_path, {"soc": "Ascend910B1", "suites": suite})
    assert {case.pacing for launch in plan.launches for case in launch.cases} == {"isolated"}
    assert {row.case.pacing for row in plan.skipped} == {"back_to_back"}


@pytest.mark.parametrize(
    "config", [VERSUS, {"soc": "host", "mpi": {"b": {"launcher": "/m"}}, "versus": {"old": "embedded", "new": "b"}}]
)
def test_a_case_that_is_picked_from_a_versus_keeps_its_counterpart(tmp_path, config):
    config = config | {"suites": SUITE}
    [whole] = resolved(tmp_path, config).further_studies
    old, new = whole.old, whole.new
    [study] = resolved(tmp_path, config, cases=[old.task_ids[0], new.task_ids[2]]).further_studies
    assert (study.old.cases, study.new.cases) == (old.cases[::2], new.cases[::2])


def test_ranks_that_outnumber_the_cores_get_none_of_the_time_of_a_versus(tmp_path):
    config = VERSUS | {"suites": SUITE | {"ranks": [1, usable_cores() + 1]}}
    [study] = open_run(Request(tmp_path, config, dry_run=True)).plan.further_studies
    assert (study.new.ranks, study.seconds, study.cases_in_run) == (1, 60, 3)
