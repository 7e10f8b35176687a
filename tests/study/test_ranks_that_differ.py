"""Each rank's libraries, preloads and settings are recorded, and those that differ are named."""

import json
from dataclasses import replace

import pytest

from rankproof.analysis.collecting.loadouts import collect_loadouts
from rankproof.analysis.comparing.setups import differences
from rankproof.evidence.journal import Attempt
from rankproof.evidence.rank_history import RankHistory
from rankproof.evidence.task_results import Evidence
from rankproof.model.launch import Launch
from rankproof.model.stored.loadout import Loadout
from rankproof.model.stored.records import Ending
from rankproof.worker.site.loadout import Process, loadout_of
from tests.support import site_mpi
from tests.support.mpi_program import build_program
from tests.support.pipeline import run_stages

CASE = {"backends": "mpi", "ranks": 2, "collectives": "barrier", "timing": 0, "iterations": 1}


@pytest.fixture(scope="module")
def ran(tmp_path_factory, wrapper):
    folder, prefix = tmp_path_factory.mktemp("differ"), site_mpi("openmpi4")
    (folder / "rules").write_text("0\n")
    (folder / ".openmpi").mkdir()
    (folder / ".openmpi/mca-params.conf").write_text(
        f"coll_tuned_priority = 31 # ours\ncoll_tuned_dynamic_rules_filename={folder}/rules\nsite_token = hunter2\n"
    )

    def on_rank_1(settings):
        script = f'export CUDA_VISIBLE_DEVICES=$PMIX_RANK; [ $PMIX_RANK = 1 ] && export {settings}; exec "$@"'
        return ["sh", "-c", script, "-"]

    mpiexec = ["{mpiexec}", "--allow-run-as-root", "--oversubscribe", "-n", "{ranks}"]
    program = build_program(folder / "program", prefix / "lib/libmpi.so.40")
    suites = [
        CASE | {"name": "files", "launcher": [*mpiexec, *on_rank_1(f"HOME={folder}")]},
        {
            "name": "command",
            "command": [*on_rank_1(f"LD_PRELOAD={wrapper} HCOLL_ENABLE_MCAST=0"), program],
            "judge_by": "exit_status",
        },
    ]
    site = {"launcher": prefix / "bin/mpiexec", "env": {"OMPI_MCA_pml": "ob1"}}
    return run_stages(folder, {"soc": "host", "mpi": {"site": site}, "suites": suites})


def test_the_rank_and_its_differences_are_in_every_view(ran, wrapper):
    assert ran.code == 0, ran.output
    first_screen = (ran.out / "report.html").read_text().partition("</header>")[0]
    for text in (ran.output, first_screen, (ran.out / "summary.md").read_text().replace("\\", "")):
        assert text.count("differed from the rest") == text.count("rank 1 on ") == 2
        assert f"LD_PRELOAD is {wrapper}" in text and "HCOLL_ENABLE_MCAST is 0, which the rest lack" in text
        assert "OMPI_MCA_coll_tuned_dynamic_rules_filename in " in text


def test_settings_from_files_are_recorded_but_for_secrets(ran):
    [usual, odd] = [each for each in ran.manifest["loadouts"] if "files" in each["suites"]]
    assert odd["variables"] == usual["variables"] and odd["only"].startswith("rank 1")
    assert odd["files"][f"OMPI_MCA_coll_tuned_priority in {ran.out.parent}/.openmpi/mca-params.conf"] == "31"
    assert odd["files"]["the file of OMPI_MCA_coll_tuned_dynamic_rules_filename"].startswith(f"{ran.out.parent}/rules")
    assert not [path for path in ran.out.rglob("*") if path.is_file() and b"hunter2" in path.read_bytes()]


def test_a_comparison_lists_a_changed_settings_file(ran):
    edited = json.loads(json.dumps(ran.manifest).replace('": "31"', '": "32"'))
    [difference] = [each for each in differences(ran.manifest, edited) if each["old"] != each["new"]]
    assert "coll_tuned_priority" in difference["item"] and difference["new"] == "32"


def test_a_nodes_stale_copy_of_a_library_differs_by_its_content(tmp_path):
    for node in ("a", "b"):
        (tmp_path / node).mkdir()
        (tmp_path / node / "libfabric.so.1").write_text(node)
    a, b = (loadout_of(Process({}, tmp_path, [tmp_path / node / "libfabric.so.1"]), started=True) for node in "ab")
    assert a.libraries["libfabric.so.1"].split()[-1] != b.libraries["libfabric.so.1"].split()[-1]


def collected(folder, loadouts):
    ids = {id(loadout): loadout.store(folder) for loadout in {id(each): each for each in loadouts}.values()}
    histories = [
        RankHistory(rank, f"n{rank // 8}", last={"loadout": {"id": ids[id(loadout)]}})
        for rank, loadout in enumerate(loadouts)
    ]
    launch = Launch("s", "mpi", len(loadouts))
    return collect_loadouts([Evidence(launch, folder, [Attempt(launch, folder, Ending.EXITED, histories)], {})], folder)


def test_among_thousands_the_few_are_named_even_if_rank_0_is_one(tmp_path):
    usual, stale = (Loadout(True, {"libmpi.so.12": f"/opt/libmpi.so.12 ({content})"}) for content in "ab")
    notes, [warning] = collected(tmp_path, [stale] * 8 + [usual] * 16_376)
    assert warning["text"].startswith("ranks 0-7 on n0 differed from the rest: libmpi.so.12 is /opt/libmpi.so.12 (b)")
    assert len(notes) == len(list(tmp_path.iterdir())) == 2


def test_a_value_of_its_own_on_every_rank_makes_one_warning(tmp_path):
    notes, [warning] = collected(tmp_path, [Loadout(True, variables={"UCX_LOG_FILE": str(n)}) for n in range(500)])
    assert warning["text"].startswith("ranks 1-499 on n0, ") and len(notes) < 10


def test_a_rank_that_died_in_start_up_does_not_differ_by_its_missing_plug_ins(tmp_path):
    started = Loadout(True, {"libmpi.so.40": "a", "mca_pml_ucx.so": "b"})
    assert collected(tmp_path, [replace(started, started=False, libraries={"libmpi.so.40": "a"}), started])[1] == []
