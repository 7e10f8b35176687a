"""A results folder gets mailed, so no secret of the config or the shell is in it, and it can still be run again."""

import json
import subprocess

import pytest

from rankproof.analysis.results import read_results
from rankproof.model.common.errors import UsageError
from rankproof.model.stored.config_text import dump_config
from rankproof.model.stored.withheld import Withheld
from rankproof.pipeline.results_folder import open_run
from rankproof.plan.loader import load_config
from rankproof.plan.request import Request
from tests.formats.test_stored_results import unpack
from tests.support import rankproof
from tests.support.pipeline import run_stages, write_config

SUITE = {"backends": "mpi", "ranks": 1, "collectives": "all_reduce", "counts": 16, "timing": 0, "iterations": 1}
# It prints all that it was given and fails, so that its log is quoted.
TELLS_ALL = (
    """echo "$A_TOKEN $SITE $FI_vendor_token $*"; env | grep -E "^(PLAIN|READ)"; [ "$PLAIN" = "it's mine" ] && exit 3"""
)
SECRETS = (
    "in-setup",
    "sesame",
    "inVariable123",
    "it's mine",
    "in-shell",
    "in-option",
    "in-word",
    "in-url",
    "in-file",
    "in line",
)
PRIVATE = {
    "setup": ["export A_TOKEN=in-setup", "true open sesame", "export READ_KEY=$(cat key) READER='in line'"],
    "environments": {"e": {"SITE": "inVariable123", "PLAIN": "it's mine", "UCX_TLS": "self"}},
}


@pytest.fixture(scope="module")
def ran(tmp_path_factory):
    home = tmp_path_factory.mktemp("secrets")
    source = "int MPI_Allreduce() { return 0; } int MPI_Allreduce_c() { return 0; }"
    subprocess.run(["cc", "-shared", "-fPIC", "-xc", "-", "-o", home / "idle.so"], input=source, text=True, check=True)
    (home / "test.sh").write_text(TELLS_ALL)
    (home / "key").write_text("in-file")
    command = "sh test.sh --password in-option API_KEY=in-word https://me:in-url@host/ -n=4"
    suites = [SUITE, {"name": "own", "command": command, "judge_by": "exit_status", "ranks": 1}]
    config = PRIVATE | {"soc": "host", "suites": suites}
    return run_stages(home, config, env={"FI_vendor_token": "in-shell", "LD_PRELOAD": str(home / "idle.so")})


def holding(folder, texts):
    files = {path: path.read_bytes() for path in folder.rglob("*") if path.is_file()}
    return [(path.name, text) for path, content in files.items() for text in texts if text.encode() in content]


def test_the_ranks_get_every_value_and_no_file_does(ran):
    assert list(ran.cases["cause"].str.contains("status 3")) == [False, True], ran.output
    assert (ran.out / ran.suite("own")["log"][0]).read_text().count("<withheld:") == 9
    assert holding(ran.out, SECRETS) == []
    assert not [secret for secret in SECRETS if secret in ran.output]


def test_names_and_libraries_settings_are_shown(ran):
    assert ran.manifest["environment"]["FI_vendor_token"].startswith("<withheld:")
    assert ran.manifest["config"]["suites"][1]["command"][-1] == "-n=4"
    head = (ran.out / ran.cases["reproducer"][0]).read_text()
    assert "UCX_TLS=self" in head and "also set SITE, PLAIN" in head


def test_a_rerun_takes_the_values_from_the_original(ran):
    original, again = load_config(ran.out.parent / "config.yaml"), load_config(ran.out / "resolved-config.yaml")
    assert again.resolved() == original.resolved()


def stored(folder, config):
    path = folder / "resolved-config.yaml"
    path.write_text(dump_config(Withheld().withhold(load_config(write_config(folder, config))).resolved()))
    return path


def test_a_token_that_was_renewed_is_taken_as_it_is_now(tmp_path):
    path = stored(tmp_path, {"setup": ["export A_TOKEN=1"], "environments": {"e": {"B_TOKEN": "1"}}})
    write_config(tmp_path, {"setup": ["export A_TOKEN=2"], "environments": {"e": {"B_TOKEN": "2"}}})
    again = load_config(path)
    assert (again.setup, again.environments) == (["export A_TOKEN=2"], {"e": {"B_TOKEN": "2"}})


def test_without_the_original_the_shell_serves_and_the_rest_is_named(tmp_path, monkeypatch):
    environments = {"a": {"A_TOKEN": "1", "MODE": "a"}, "b": {"MODE": "b"}}
    path = stored(tmp_path, {"setup": "true", "environments": environments})
    (tmp_path / "config.yaml").unlink()
    monkeypatch.setenv("A_TOKEN", "2")
    monkeypatch.setenv("MODE", "a")
    with pytest.raises(UsageError) as refusal:
        load_config(path)
    assert str(refusal.value).split("\n")[1:-1] == ["  setup (set-up line 1 of 1)", "  environments.b.MODE"]


def test_a_header_is_withheld_from_a_command():
    suite = {"command": ["curl", "-H", "Authorization: Bearer sesame", "-H", "X-Api-Key: sesame", "Accept: text"]}
    shown = Withheld().withhold({"suites": [suite]})["suites"][0]["command"]
    assert "sesame" not in " ".join(shown) and shown[-1] == "Accept: text"


@pytest.mark.parametrize(
    "wrong", [{"setup": "export A_TOKEN=sesame && false"}, {"mpi": {"site": {"env": "A_TOKEN=sesame"}}}]
)
def test_a_refusal_quotes_no_secret(tmp_path, wrong):
    with pytest.raises(UsageError, match="A_TOKEN=<withheld"):
        open_run(Request(tmp_path / "results", write_config(tmp_path, {"soc": "host", "suites": SUITE} | wrong)))


def test_values_that_share_a_hash_stay_apart():
    environments, withheld = {f"e{number}": {"X": str(number)} for number in range(2000)}, Withheld()
    stand_ins = withheld.withhold({"environments": environments})["environments"]
    assert any("+" in each["X"] for each in stand_ins.values())
    assert {name: {"X": withheld.reveal(each["X"])} for name, each in stand_ins.items()} == environments


def test_a_comparison_with_an_earlier_release_says_what_changed_and_no_more(tmp_path):
    old = unpack(2, tmp_path)
    manifest = json.loads((old / "manifest.json").read_text())
    manifest["config"] |= PRIVATE
    manifest["environment"]["FI_vendor_token"] = "in-shell"
    (old / "manifest.json").write_text(json.dumps(manifest))
    rankproof("compare", old, unpack(2, tmp_path / "new"), "--out", tmp_path / "out")
    changed = {entry["item"] for entry in read_results(tmp_path / "out").manifest["baseline"]["differences"]}
    assert {"config.setup", "config.environments.e.SITE", "variable FI_vendor_token"} <= changed
    assert holding(tmp_path / "out", SECRETS) == []
