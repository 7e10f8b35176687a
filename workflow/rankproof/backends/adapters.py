"""Finding a backend's adapter from its row in the table."""

import pkgutil

from rankproof.backends.base import Backend
from rankproof.model.backends import BackendSpec


def adapter_of(spec: BackendSpec) -> type[Backend]:
    """Imports the library under test, so only a rank calls it."""
    adapter: type[Backend] = pkgutil.resolve_name(f"rankproof.backends.{spec.adapter}")
    return adapter
