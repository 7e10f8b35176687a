"""The families of SoCs, and finding one by name."""

from rankproof.model.common.errors import UsageError
from rankproof.toolchain.ascend import AscendFamily
from rankproof.toolchain.cuda import CudaFamily
from rankproof.toolchain.family import Family
from rankproof.toolchain.host import HostFamily

FAMILIES: dict[str, Family] = {family.name: family for family in (HostFamily(), CudaFamily(), AscendFamily())}


def resolve(soc: str) -> tuple[Family, str]:
    """A SoC's family and proper spelling."""
    for family in FAMILIES.values():
        if name := family.canonical(soc.strip()):
            return family, name
    known = "; ".join(family.known_socs for family in FAMILIES.values())
    raise UsageError(f"unknown SoC {soc!r}; the known ones are: auto; {known}")
