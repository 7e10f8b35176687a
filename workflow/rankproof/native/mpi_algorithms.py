"""Asking an MPI library which algorithms it has: `python -m rankproof.native.mpi_algorithms LIBRARY FILE`."""

import json
import re
import sys
from dataclasses import asdict
from pathlib import Path

from rankproof.model.calls.algorithms import MPI_NAMES, Algorithm, control_variable
from rankproof.model.site.mpi_kinds import INTEL_MPI
from rankproof.native.mpi_tools import MpiTools, UnreadableSettingError, listed_choices, mpi_tools


def algorithms_of(tools: MpiTools, collective: str) -> list[Algorithm]:
    """Without number 0, which in every library leaves the choice to it."""
    tools.start()
    if collective not in MPI_NAMES or not (variable := tools.find(control_variable(tools.kind, collective))):
        return []
    if tools.kind == INTEL_MPI:  # it states only a range, and reads the value once, as it starts
        last = re.search(r"range: 0-(\d+)", variable.description)
        numbers = range(1, int(last[1]) + 1) if last else ()
        return [Algorithm(tools.kind, collective, f"preset_{number}", number, switchable=False) for number in numbers]
    held = tools.read(variable.name)
    switchable = isinstance(held, int) and tools.write(variable.name, held)
    choices = listed_choices(variable).items()
    return [Algorithm(tools.kind, collective, name, number, switchable) for name, number in choices if number]


def main(library: str, file: Path) -> None:
    try:
        found = [asdict(each) for name in MPI_NAMES for each in algorithms_of(mpi_tools(library), name)]
    except (OSError, UnreadableSettingError) as error:
        sys.exit(str(error))
    file.write_text(json.dumps(found))


if __name__ == "__main__":
    main(sys.argv[1], Path(sys.argv[2]))
