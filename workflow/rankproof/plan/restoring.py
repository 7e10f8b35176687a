"""Giving a config from a results folder its withheld values back."""

import os
from collections import defaultdict
from collections.abc import Callable
from pathlib import Path

from rankproof.model.common.errors import UsageError
from rankproof.model.stored.settings import STAND_IN, stand_in
from rankproof.model.stored.withheld import SETUP, WORD, Entry, Withheld, entries_of
from rankproof.plan.config import Config


def restore_withheld(config: Config, read: Callable[[Path], Config], source: str) -> None:
    """The very value if the original config has it; else what stands in its place there now; else the shell's."""
    if not (entries := [entry for entry in entries_of(config) if STAND_IN.search(entry.text)]):
        return
    original: object = read(config.withheld_from) if config.withheld_from and config.withheld_from.is_file() else {}
    known = Withheld()
    known.withhold(original)
    by_place = {entry.place: entry.text for entry in entries_of(original)}
    stand_ins = defaultdict(set)
    for entry in entries:
        stand_ins[entry.name].add(entry.text)
    for entry in entries:
        offers = [known.reveal(entry.text), by_place.get(entry.place), _from_shell(entry, stand_ins[entry.name])]
        values = (offer for offer in offers if offer is not None and not STAND_IN.search(offer))
        entry.holder[entry.key] = next(values, entry.text)
    if lacking := [entry.place for entry in entries if STAND_IN.search(entry.text)]:
        raise UsageError(_refusal(source, lacking, config.withheld_from))


def _from_shell(entry: Entry, stand_ins: set[str]) -> str | None:
    """Where environments differ in a variable, the shell's value cannot serve for all."""
    value = None if entry.name in (SETUP, WORD) else os.environ.get(entry.name)
    return value if value is not None and (len(stand_ins) == 1 or stand_in(entry.name, value) == entry.text) else None


def _refusal(source: str, lacking: list[str], original: Path | None) -> str:
    where = f"neither in {original} nor in the environment" if original else "not in the environment"
    advice = "Export the variables, name the original config under `withheld_from`, or write the values in."
    return "\n  ".join([f"{source} lacks withheld values, which are {where}:", *lacking[:20]]) + f"\n{advice}"
