"""`python -m tests.support.script FILE` runs that file, for a launcher that can only run modules."""

import runpy
import sys

runpy.run_path(sys.argv[1], run_name="__main__")
