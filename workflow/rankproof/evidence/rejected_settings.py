"""A launch whose library rejected a setting did not test what its name says."""

import re
from pathlib import Path

from rankproof.evidence.breakdowns import Breakdown
from rankproof.evidence.library_warnings import printed_warnings
from rankproof.model.launch import Launch
from rankproof.model.site.mpi_kinds import reader_of
from rankproof.model.status import Status
from rankproof.model.stored.records import LAUNCHER_LOG
from rankproof.model.stored.settings import SettingsReport

CAUSE = "setting rejected"
# Intel MPI keeps any text in MPI_T, and says only in print that it will not use it.
_REFUSAL = re.compile(r"invalid value|will be ignored|is not supported\..* will be used")


def rejected_settings(launch: Launch, attempt: Path) -> Breakdown | None:
    names = [name for name in dict.fromkeys([*launch.stack.inherited, *launch.stack.variables]) if reader_of(name)]
    if not names:
        return None
    reasons, log = SettingsReport.read(attempt).rejected, attempt / LAUNCHER_LOG
    for printed in printed_warnings(attempt):
        for name in names:
            if _REFUSAL.search(printed.text) and _is_about(printed.text, name, launch.stack.variables.get(name)):
                reasons[name], log = f"the library rejected {name}, and printed: {printed.text}", printed.log
    if not reasons:
        return None
    return Breakdown(Status.NOT_RUN, CAUSE, "; ".join(reasons.values()), log=log)


def _is_about(message: str, name: str, value: str | None) -> bool:
    """Libraries leave out the prefix, or quote only the value."""
    short = re.sub("^(OMPI_MCA|I_MPI(_ADJUST)?)_", "", name)
    if value and f'"{value}"' in message:
        return True
    return bool(re.search(rf"Variable : {re.escape(short)} |\b({re.escape(name)}|{re.escape(short)})=", message))
