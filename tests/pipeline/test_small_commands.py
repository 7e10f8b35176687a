import pytest

from rankproof.model.backends import BACKENDS
from rankproof.plan.loader import load_config
from tests.support import rankproof


def test_the_demo_prints_what_eight_ranks_received():
    done = rankproof("demo")
    assert done.returncode == 0, done.stdout
    slots = "slot[0]=[0,1,2,...] slot[1]=[1000,1001,1002,...] slot[2]=[2000,2001,2002,...] ..."
    tags = ("TPUT_ASYNC_MC", "TGET_ASYNC_MC", "RING_TPUT_ASYNC")
    lines = [line for line in done.stdout.splitlines() if line.startswith("[")]
    assert lines == [f"[{tag} PASS] Rank {rank}: {slots}" for tag in tags for rank in range(8)]
    assert "All demos PASSED" in done.stdout


@pytest.mark.parametrize(
    ("arguments", "told"),
    [(["--ranks", "65"], "at most 64 ranks"), (["--soc", "Ascend9"], "Ascend910B1"), (["--simulate"], "name a SoC")],
)
def test_the_demo_refuses(arguments, told):
    done = rankproof("demo", *arguments)
    assert done.returncode == 2 and told in done.stdout


def test_init_writes_the_default_config_and_overwrites_nothing(tmp_path):
    assert rankproof("init", cwd=tmp_path).returncode == 0
    config = tmp_path / "config.yaml"
    assert load_config(config) == load_config()
    config.write_text("mine")
    assert rankproof("init", cwd=tmp_path).returncode == 2
    assert config.read_text() == "mine"


def test_doctor_speaks_of_every_backend_and_says_why_not():
    done = rankproof("doctor", env={"CXX": "no-such-compiler"})
    assert done.returncode == 0
    backends = done.stdout.partition("Backends")[2]
    verdicts = {
        words[1]: words[0] for line in backends.splitlines() if (words := line.split())[:1] in (["yes"], ["no"])
    }
    assert verdicts == dict.fromkeys(BACKENDS, "no")
    assert "compiler" in backends and "embedded MPICH" in done.stdout
