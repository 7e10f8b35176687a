"""Every collective, dtype, op and placement, on real ranks of host, mpi and gloo."""

import pytest
from ruamel.yaml import YAML

from rankproof.model.calls.collectives import COLLECTIVES
from rankproof.model.calls.dtypes import DTYPES, OPS, is_float
from tests.support import REPO
from tests.support.pipeline import run_stages

BACKENDS = ["host", "mpi", "gloo"]
REDUCING = [name for name, collective in COLLECTIVES.items() if collective.reduces]
QUICK = {"backends": BACKENDS, "collectives": list(COLLECTIVES), "iterations": 1, "timing": 0}


def ready_suite(name):
    [suite] = YAML(typ="safe").load(REPO / "config" / f"{name}.yaml")["suites"]
    return suite


SUITES = [
    # Ranks that outnumber the cores are slow, so the many types run on two, and only a few cases on three.
    QUICK | {"name": "types", "ranks": 2, "counts": 37, "dtypes": DTYPES, "ops": OPS},
    QUICK | {"name": "odd", "ranks": 3, "collectives": "all_reduce", "counts": 37, "dtypes": DTYPES, "ops": OPS},
    QUICK
    | {
        "name": "places",
        "ranks": 4,
        "counts": [0, 33],
        "roots": [0, -1],
        "in_place": [False, True],
        "groups": ["world", [1, 2, 3]],
        "offsets": 1,
        "shares": ["heavy", "random", "some_empty", [0, 5, 0, 3]],
        "buffers": ["registered", "ordinary"],
    },
    QUICK
    | {
        "name": "random",
        "backends": ["host", "mpi"],
        "collectives": ["all_reduce", "all_to_all"],
        "ranks": 3,
        "counts": 5000,
        "dtypes": ["int8", "float16", "float32", "float64"],
        "ops": OPS,
        "data": "random",
    },
    ready_suite("gloo-strided"),
    ready_suite("edges") | {"ranks": 1, "counts": [0, 1, 4097]},
]


@pytest.fixture(scope="module")
def ran(tmp_path_factory):
    return run_stages(tmp_path_factory.mktemp("coverage"), {"suites": SUITES}, timeout=1800)


def test_right_libraries_raise_no_alarm(ran):
    cases = ran.cases.query("not strided")
    assert cases.query("status not in ('PASS', 'SKIP')")["reason"].tolist() == []
    assert set(cases.query("status == 'PASS'")["wrong"]) == {0}


def test_only_what_a_backend_lacks_is_skipped_and_it_says_why(ran):
    for case in ran.cases.query("not strided").itertuples():
        lack = ""
        if case.collective == "all_to_all_v" and case.in_place and case.backend != "mpi":
            lack = "no in-place form"
        elif case.backend == "gloo" and case.op == "avg" and not is_float(case.dtype):
            lack = "no avg of integers"
        elif case.backend == "mpi" and case.op and case.dtype == "bfloat16":
            lack = "cannot reduce bfloat16"
        assert (case.status == "SKIP") == bool(lack), case
        assert lack in case.reason


@pytest.mark.parametrize("backend", BACKENDS)
def test_every_axis_is_covered(ran, backend):
    types = ran.suite("types").query("backend == @backend")
    assert set(types["collective"]) == set(COLLECTIVES)
    assert len(types.query("op != ''")) == len(REDUCING) * len(DTYPES) * len(OPS)
    places = ran.suite("places").query("backend == @backend and status == 'PASS'")
    assert set(places.query("group == '1 2 3'")["collective"]) == set(COLLECTIVES)
    never_in_place = {"barrier"} if backend == "mpi" else {"barrier", "all_to_all_v"}
    assert set(places.query("in_place")["collective"]) == set(COLLECTIVES) - never_in_place
    assert set(places["root"]) == {0, 2, 3}
    assert set(places["shares"].dropna()) == {"heavy", "random", "some_empty", "0 5 0 3"}


def test_only_a_subgroups_ranks_report_on_it(ran):
    ids = ran.suite("places").query("group == '1 2 3'")["case_id"]
    ranks = ran.suite("places", "ranks")
    assert set(ranks[ranks["case_id"].isin(ids)]["rank"]) == {1, 2, 3}


def test_what_is_emulated_is_labelled(ran):
    passed = ran.suite("types").query("status == 'PASS'")
    assert set(passed.query("backend == 'host'")["emulated"]) == {""}
    assert passed.query("backend == 'mpi' and op == 'avg'")["emulated"].str.contains("then a division").all()
    assert passed.query("backend == 'gloo' and collective == 'all_gather_v'")["emulated"].str.len().all()


def test_random_reductions_report_their_worst_error(ran):
    sums = ran.suite("random").query("op == 'sum'")
    for dtype, digits in (("float16", 11), ("float32", 24)):
        errors = sums[sums["dtype"] == dtype]["worst_error"]
        assert len(errors) == 2
        assert errors.between(2.0**-digits, 3 * 6 * 2.0**-digits).all()
    assert sums.query("dtype == 'int8'")["worst_error"].isna().all()


def test_gloos_strided_all_reduce_is_found_out(ran):
    cases = ran.suite("gloo-strided").set_index(["collective", "strided"])
    assert cases.loc[("all_reduce", False), "status"] == "PASS"
    if not ran.manifest["versions"]["torch"].startswith("2.13.0"):
        pytest.skip("the fault is known of torch 2.13.0")
    probe = cases.loc[("all_reduce", True)]
    assert (probe["status"], probe["blamed_ranks"], ran.code) == ("FAIL", "0 1", 1)
    # It reduces the first three elements of the storage, so the view's last one is left as it was.
    assert set(ran.ranks[ran.ranks["case_id"] == probe["case_id"]]["first_bad_index"]) == {2}


def test_the_edges_suite_has_its_lengths():
    suite = ready_suite("edges")
    assert suite["ranks"] == [1, 3, 5, 7]
    assert {0, 1, 2, 4, 6, 1023, 1025, 65535, 65537} <= set(suite["counts"])
