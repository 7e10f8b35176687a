"""Configs as people type and save them, and the bad ones."""

import pytest

from rankproof.model.config_text import dump_config
from rankproof.model.errors import UsageError
from rankproof.model.paths import CONFIGS
from rankproof.plan.loader import load_config
from tests.support import rankproof

CLEAN = "suites:\n  - name: a\n    collectives: [all_reduce]\n    sizes: [67108864]\n    dtypes: [float32]\n"


@pytest.fixture
def load(tmp_path):
    def load(content):
        path = tmp_path / "my config.yaml"
        path.write_bytes(content if isinstance(content, bytes) else content.encode())
        return load_config(path)

    return load


@pytest.mark.parametrize(
    ("clean", "typed"),
    [
        *(("[67108864]", size) for size in ("64M", "[64MiB]", "64 mb", "[ 64m ]", "'64 MB'", "65536K", "0.0625G")),
        *(("[float32]", dtype) for dtype in ("Float32", "fp32", "[FP32, float]", "torch.float32")),
        *(("[all_reduce]", name) for name in ("allreduce", "AllReduce", "all-reduce", "[All Reduce]")),
        ("dtypes", "dtype"),
        ("sizes", "Sizes"),
        ("  - name", "    name"),
        ("\n", "\r\n"),
        (" ", "\N{NO-BREAK SPACE}"),
        ("\n", "  # why\n\n"),
        ("suites", "\ufeffsuites"),
        ("suites", "---\nsuites"),
    ],
)
def test_what_people_type_means_the_same(load, clean, typed):
    assert load(CLEAN.replace(clean, typed)).resolved() == load(CLEAN).resolved()


def test_utf16_from_a_windows_shell(load):
    assert load(CLEAN.encode("utf-16")).resolved() == load(CLEAN).resolved()


def test_names_and_variables_stay_as_typed(load):
    config = load("environments: {a: {X: 007, Y: no, Z: 1.10}}\nsuites: [{name: 1.10}]")
    assert config.environments == {"a": {"X": "007", "Y": "no", "Z": "1.10"}}
    assert config.suites[0].name == "1.10"


def test_a_range_of_sizes(load):
    assert load("suites: [{sizes: {min: 8, max: 1K, factor: 4}}]").suites[0].sizes == [8, 32, 128, 512]


@pytest.mark.parametrize(
    ("text", "told"),
    [
        ("suits: []", ["'suits'", "did you mean suites"]),
        ("suites: [{backend: [glo]}]", ["suites[0].backends", "'glo'", "host, mpi, gloo"]),
        ("suites: [{sizes: [12Q]}]", ["sizes", "'12Q'", "K, M, G"]),
        ("suites: [{sizes: [1,024]}]", ["sizes", "comma"]),
        ("suites: [{ranks: [0]}]", ["ranks", "greater than or equal to 1"]),
        ("suites: [{ranks: 2000}]", ["ranks", "1024"]),
        ("suites: [{ranks: []}]", ["ranks", "empty"]),
        ("suites: [{timeout: .nan}]", ["timeout"]),
        ("seed: 1\nseed: 2", ["line 2", 'duplicate key "seed"']),
        ("suites: [{op: sum, ops: max}]", ["duplicate key 'ops'"]),
        ("suites: [{name: a}, {name: a}]", ["'a' is used 2 times"]),
        ("suites: [{sizes: 8, counts: 8}]", ["not both"]),
        ("suites: [{ranks: 3, nodes: 2}]", ["3 ranks do not spread evenly over 2 nodes"]),
        ("suites: [{inject: {fault: hang, rank: 2}}]", ["rank 2", "0 to 1"]),
        ("suites: [{mpi: site}]", ["'site'", "embedded"]),
        ("suites: [{launcher: jsrun}]", ["'jsrun'", "mpiexec", "{ranks}"]),
        ("suites:\n\t- name: a", ["line 2", "tabs"]),
        ("suites: []", ["nothing to check"]),
        ("", ["no settings"]),
        ("seed: !!python/object/apply:os.getpid []", ["line 1"]),
        (b"suites: [{name: \xe9}]", ["UTF-8"]),
        (b"#" * (2**20 + 1), ["limit of 1 MiB"]),
    ],
    ids=lambda value: str(value)[:30],
)
def test_a_bad_config_names_its_fault(load, text, told):
    with pytest.raises(UsageError) as refusal:
        load(text)
    assert [words for words in told if words not in str(refusal.value)] == []


def test_a_bad_config_exits_2_before_anything_is_made(tmp_path):
    (tmp_path / "bad.yaml").write_text("suites: [{sizes: 12Q}]")
    done = rankproof("run", "--config", "bad.yaml", cwd=tmp_path)
    assert (done.returncode, "12Q" in done.stdout, "Traceback" in done.stdout) == (2, True, False)
    assert not (tmp_path / "results").exists()


def test_only_what_is_named_runs(load):
    assert load("suites: [{name: a}]").training == []
    assert load("training: [{name: a}]").suites == []
    assert [job.name for job in load("seed: 3").jobs] == [job.name for job in load_config().jobs]


@pytest.mark.parametrize("path", sorted(CONFIGS.glob("*.yaml")), ids=lambda path: path.name)
def test_a_shipped_config_loads_and_its_resolved_form_is_the_same(load, path):
    resolved = load_config(path).resolved()
    assert load(dump_config(resolved)).resolved() == resolved
