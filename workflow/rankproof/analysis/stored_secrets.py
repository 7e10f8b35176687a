"""Formats 1 and 2 stored a config whole. What is made from such a folder must not pass its secrets on."""

import re
from typing import Any

from rankproof.model.stored.settings import shown
from rankproof.model.stored.withheld import Withheld

# Among the differences between two setups.
_PRIVATE_ITEM = re.compile(
    r"config\.(.*\.)?(setup|container|command|launcher)"
    r"|(variable |config\.(environments\..*|mpi\..*\.env)\.)(?P<variable>\w+)"
)


def without_secrets(manifest: dict[str, Any]) -> dict[str, Any]:
    if manifest["format_version"] > 2:
        return manifest
    manifest["config"] = Withheld().withhold(manifest["config"])
    for holder in (manifest, *manifest["launches"]):
        holder["environment"] = shown(holder.get("environment", {}))
    for entry in (entry for key in ("baseline", "versus") for entry in manifest.get(key, {}).get("differences", ())):
        if found := _PRIVATE_ITEM.fullmatch(entry["item"]):
            name = found["variable"] or ""
            entry |= {side: shown({name: entry[side]})[name] for side in ("old", "new") if entry[side]}
    return manifest
