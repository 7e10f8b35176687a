"""A log without the values that a results folder may not hold."""

import re
from pathlib import Path

from rankproof.model.stored.settings import is_secret, may_show, stand_in

# nccl-tests writes its whole environment into its JSON, which may be cut off anywhere.
_JSON_ENVIRONMENT = re.compile(r'("env":\s*\[(?:\s*"(?:[^"\\]|\\.)*+"?\s*,?)*+)')
_JSON_VARIABLE = re.compile(r'"([^"=\s]*)=((?:[^"\\]|\\.)*+)')
_ASSIGNMENT = re.compile(r"""(?<![\w-])([\w-]++)=("[^"\s,][^"\n]*"|'[^'\n]*'|[^\s"]+)""")


def copy_without_secrets(log: Path, copy: Path) -> None:
    """Every other byte stays as it is."""
    copy.write_bytes(without_secrets(log.read_bytes().decode("latin-1")).encode("latin-1"))


def without_secrets(text: str) -> str:
    """A job's output may hold that of `env` or `set -x` too."""
    pieces = _JSON_ENVIRONMENT.split(text)
    pieces[::2] = (_ASSIGNMENT.sub(_withhold_secret, piece) for piece in pieces[::2])
    pieces[1::2] = (_JSON_VARIABLE.sub(_withhold_unless_setting, piece) for piece in pieces[1::2])
    return "".join(pieces)


def _withhold_secret(assignment: re.Match[str]) -> str:
    name, value = assignment.groups()
    return f"{name}={stand_in(name, value)}" if is_secret(name, value) else assignment[0]


def _withhold_unless_setting(variable: re.Match[str]) -> str:
    name, value = variable.groups()
    return variable[0] if may_show(name, value) else f'"{name}={stand_in(name, value)}'
