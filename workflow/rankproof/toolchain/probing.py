"""Looking for vendors' tools. A finder returns what it found, or raises MissingToolError saying how to get it."""

import subprocess
from collections.abc import Callable, Iterable, Mapping

from rankproof.model.common.errors import MissingToolError
from rankproof.toolchain.family import Finding

Finder = Callable[[], object]

_TOOL_TIMEOUT_S = 30


def tool_output(*command: str) -> str:
    try:
        done = subprocess.run(command, capture_output=True, errors="replace", timeout=_TOOL_TIMEOUT_S)
    except (OSError, subprocess.TimeoutExpired) as error:
        raise MissingToolError(f"{command[0]} did not run: {error}") from None
    if done.returncode:
        raise MissingToolError(f"{command[0]} failed: {' '.join((done.stdout + done.stderr).split())}")
    return done.stdout


def finding(subject: str, find: Finder) -> Finding:
    try:
        return Finding(subject, True, str(find()))
    except MissingToolError as error:
        return Finding(subject, False, str(error))


def found_details(finders: Mapping[str, Finder]) -> dict[str, str]:
    """By subject, leaving out what is missing."""
    return {found.subject: found.detail for item in finders.items() if (found := finding(*item)).found}


def require_all(needs: Iterable[Finder], backend: str, soc: str, simulation: str) -> None:
    """One error that lists all that is missing, and names the backend that simulates the SoC."""
    if missing := [found.detail for need in needs if not (found := finding("", need)).found]:
        raise MissingToolError(
            f"{backend} cannot run for {soc} here:\n"
            + "".join(f"  - {reason}\n" for reason in dict.fromkeys(missing))
            + f"To simulate our {soc} kernels on the CPU, use the {simulation} backend or "
            f"`rankproof demo --soc {soc} --simulate`."
        )
