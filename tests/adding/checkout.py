"""A copy of the sources, for a test to add to."""

import shutil
import sys

from tests.support import REPO, finish, start
from tests.support.pipeline import run_stages


class Checkout:
    def __init__(self, folder):
        self.package = shutil.copytree(REPO / "workflow", folder / "workflow") / "rankproof"
        for name in ("kernels", "reports", "config"):
            (folder / name).symlink_to(REPO / name)
        self._inside = ["env", f"PYTHONPATH={folder / 'workflow'}:{REPO}"]

    def edit(self, name, old, new):
        text = (self.package / name).read_text()
        assert text.count(old) == 1
        (self.package / name).write_text(text.replace(old, new))

    def run(self, folder, config):
        return run_stages(folder, config, inside=self._inside)

    def python(self, code):
        done = finish(start(*self._inside, sys.executable, "-Pc", code))
        assert done.returncode == 0, done.stdout
        return done.stdout
