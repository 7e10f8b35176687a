"""The "rankproof" backend's name and settings, apart from the backend itself so that importing them is cheap."""

from dataclasses import dataclass
from pathlib import Path

BACKEND_NAME = "rankproof"


@dataclass(frozen=True, kw_only=True)
class Options:
    """For `pg_options` of init_process_group and new_group; the same on every rank."""

    library: Path | None = None  # host kernels built beforehand; by default they are built into the cache
    staging_bytes: int = 0  # the bound on a rank's shared memory; 0 for the kernels' default

    def __post_init__(self) -> None:
        if not isinstance(self.staging_bytes, int) or self.staging_bytes < 0:
            raise ValueError(f"staging_bytes must be a whole number of bytes, not {self.staging_bytes!r}")
