"""What a config says that its results must not: set-up lines, and the values of most variables.

A run puts stand-ins in their place before it plans, and the values come back only in the commands that it starts.
"""

import copy
import json
import os
import re
from collections.abc import Iterator
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any, NamedTuple, Self, TypeVar

from rankproof.model.kinds import KINDS
from rankproof.model.stored.folder import STATE
from rankproof.model.stored.settings import ASSIGNED_NAME, STAND_IN, is_secret, may_show, stand_in

SETUP, WORD = "set-up line", "word"  # in place of a variable's name

_FILE = f"{STATE}/withheld.json"
_OPTION_OR_HEADER = re.compile(r"""-[\w-]+|["']?[\w-]+:|Bearer""")

AnyConfig = TypeVar("AnyConfig")  # a Config, or its values as a manifest holds them


class Entry(NamedTuple):
    """A text of the config that may hold a secret."""

    place: str  # for people, and to find it again in the original
    name: str
    holder: Any  # the list or the mapping that it is in
    key: int | str

    @property
    def text(self) -> str:
        return str(self.holder[self.key])


def entries_of(config: Any) -> Iterator[Entry]:
    values = _fields(config)
    yield from _listed("setup", SETUP, values.get("setup"))
    yield from _listed("container", WORD, values.get("container"))
    for name, site in values.get("mpi", {}).items():
        yield from _listed(f"mpi.{name}.setup", SETUP, _fields(site).get("setup"))
        yield from _variables(f"mpi.{name}.env", _fields(site).get("env", {}))
    for name, variables in values.get("environments", {}).items():
        yield from _variables(f"environments.{name}", variables)
    jobs = [*values.get("suites", ()), *values.get("training", ()), *map(values.get, KINDS)]
    for job in map(_fields, filter(None, jobs)):
        for key in ("command", "launcher"):
            yield from _listed(f"the {key} of {job.get('name')}", WORD, job.get(key))


def _fields(section: Any) -> dict[str, Any]:
    return section if isinstance(section, dict) else vars(section)


def _listed(place: str, name: str, texts: object) -> Iterator[Entry]:
    if isinstance(texts, list):
        yield from (Entry(f"{place} ({name} {at + 1} of {len(texts)})", name, texts, at) for at in range(len(texts)))


def _variables(place: str, variables: dict[str, str]) -> Iterator[Entry]:
    return (Entry(f"{place}.{name}", name, variables, name) for name in variables)


@dataclass
class Withheld:
    values: dict[str, tuple[str, str]] = field(default_factory=dict)  # the name and the value, by stand-in

    def withhold(self, config: AnyConfig) -> AnyConfig:
        """A copy with stand-ins, whose values are kept here."""
        config = copy.deepcopy(config)
        for entry in entries_of(config):
            if entry.name == WORD:
                before = entry.holder[entry.key - 1] if isinstance(entry.key, int) and entry.key else ""
                entry.holder[entry.key] = self.without_secrets(entry.text, before)
            elif not may_show(entry.name, entry.text):
                entry.holder[entry.key] = self._keep(entry.name, entry.text)
        return config

    def reveal(self, text: str) -> str:
        return STAND_IN.sub(lambda found: self.values.get(found[0], ("", found[0]))[1], text)

    def without_secrets(self, word: str, before: str = "") -> str:
        """A command stays legible, but for `TOKEN=x`, `--token x`, `Bearer x` and a login in a URL.

        A word may be a script, or a message that quotes one.
        """
        parts = re.split(r"(\s+)", word)
        options = [before, *parts[::2]]
        for at in range(0, len(parts), 2):
            part, option = parts[at], options[at // 2]
            is_option_value = _OPTION_OR_HEADER.fullmatch(option) and is_secret(option) and not part.startswith("-")
            starts = [found.end() for found in ASSIGNED_NAME.finditer(part) if is_secret(found[0])]
            start = 0 if is_option_value else min(starts, default=0 if is_secret("", part) else len(part))
            if (secret := part[start:]) and not re.search(r"\{\w+\}", secret):  # a launcher's {ranks} must stay
                parts[at] = part[:start] + self._keep(WORD, secret)
        return "".join(parts)

    def _keep(self, name: str, value: str) -> str:
        if STAND_IN.fullmatch(value):
            return value
        marker = stand_in(name, value)
        while self.values.setdefault(marker, (name, value)) != (name, value):  # two may share so short a hash
            marker = marker.replace(">", "+>")
        return marker

    def store(self, results: Path) -> None:
        """For the run's jobs, in a file that only its user can read."""
        forget_withheld(results)
        with open(results / _FILE, "x", opener=lambda path, flags: os.open(path, flags, 0o600)) as file:
            json.dump(self.values, file)

    @classmethod
    def of_run(cls, results: Path) -> Self:
        return cls({marker: tuple(pair) for marker, pair in json.loads((results / _FILE).read_bytes()).items()})


NOTHING_WITHHELD = Withheld()


def holds_withheld(results: Path) -> bool:
    return (results / _FILE).exists()


def forget_withheld(results: Path) -> None:
    (results / _FILE).unlink(missing_ok=True)
