"""`python -m rankproof.quick_start MODULE ARGS...` is `python -m MODULE ARGS...`, for Snakemake and torchrun.

Their imports make a million objects that all stay alive, and looking for garbage among those takes a third of the time.
"""

import atexit
import gc
import runpy
import sys


def collect_rarely() -> None:
    gc.set_threshold(200_000)
    atexit.register(gc.freeze)


def python_module(name: str) -> list[str]:
    """The command; -P keeps a file in the working directory from passing for a package."""
    return [sys.executable, "-P", "-m", __spec__.name, name]


if __name__ == "__main__":
    collect_rarely()
    del sys.argv[0]
    runpy.run_module(sys.argv[0], run_name="__main__", alter_sys=True)
