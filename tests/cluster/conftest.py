import os
import shutil
import signal
import sys
import tempfile
from contextlib import contextmanager
from pathlib import Path

import psutil
import pytest

from tests.support import finish, require, start

_NAMESPACES = ("--pid", "--fork", "--kill-child", "--mount-proc", "--net", "--uts", "--mount")


class Cluster:
    def __init__(self, state, first_process, nodes):
        self.state = state
        entered = ["nsenter", "--target", first_process, "--net", "--uts", "--mount", "--pid", f"--wd={state}"]
        self.login = [*entered, "env", f"SLURM_CONF={state}/etc/slurm.conf"]
        self.allocation = [*self.login, "salloc", "--quiet", f"--nodes={nodes}", "--exclusive", "--no-kill"]

    def ask(self, *command):
        done = finish(start(*self.login, *command))
        assert done.returncode == 0, done.stdout
        return done.stdout

    def jobs(self):
        return self.ask("squeue", "--noheader", "--states=PENDING,RUNNING", "--format=%i").split()

    def press_ctrl_c(self, running):
        [command] = psutil.Process(running.process.pid).children()  # nsenter does not pass signals on
        assert command.cmdline()[0] == sys.executable
        command.send_signal(signal.SIGINT)


@contextmanager
def new_cluster(nodes=2):
    tools = ("slurmctld", "slurmd", "sbatch", "munged", "ip", "unshare", "nsenter")
    require(os.geteuid() == 0 and all(map(shutil.which, tools)), "root, iproute2, munge and Debian's Slurm packages")
    with tempfile.TemporaryDirectory() as state:
        namespaces = start("unshare", *_NAMESPACES, Path(__file__).with_name("slurm-cluster"), state, nodes)
        try:
            assert namespaces.stdout.readline().strip() == "ready"
            yield Cluster(Path(state), psutil.Process(namespaces.pid).children()[0].pid, nodes)
        finally:
            namespaces.kill()
            namespaces.communicate()


@pytest.fixture(scope="module")
def cluster():
    with new_cluster() as shared:
        yield shared


@pytest.fixture(scope="module")
def four_nodes():
    with new_cluster(4) as shared:
        yield shared


@pytest.fixture
def cluster_to_wreck():
    with new_cluster() as own:
        yield own
