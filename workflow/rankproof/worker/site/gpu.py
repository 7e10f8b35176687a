"""Which GPU a rank has, from NVIDIA's driver, whatever library then uses it."""

import ctypes
from pathlib import Path
from typing import NamedTuple
from uuid import UUID

PCI_DEVICES = Path("/sys/bus/pci/devices")


class Gpu(NamedTuple):
    uuid: str  # as nvidia-smi prints it
    bus_id: str

    def near_cores(self) -> set[int]:
        """Those of its NUMA node; none where the kernel does not say."""
        file = PCI_DEVICES / self.bus_id.lower() / "local_cpus"
        mask = int(file.read_text().replace(",", ""), 16) if file.exists() else 0
        return {cpu for cpu in range(mask.bit_length()) if mask >> cpu & 1}


def gpu_of(local_rank: int) -> Gpu | None:
    """None if the driver does not answer: the library under test then fails, and says why in its own words."""
    try:
        driver = ctypes.CDLL("libcuda.so.1")
    except OSError:
        return None
    count, device = ctypes.c_int(), ctypes.c_int()
    uuid, bus_id = ctypes.create_string_buffer(16), ctypes.create_string_buffer(32)
    if driver.cuInit(0) or driver.cuDeviceGetCount(ctypes.byref(count)) or not count.value:
        return None
    if driver.cuDeviceGet(ctypes.byref(device), local_rank % count.value):
        return None
    if driver.cuDeviceGetUuid_v2(uuid, device) or driver.cuDeviceGetPCIBusId(bus_id, len(bus_id), device):
        return None
    return Gpu(f"GPU-{UUID(bytes=uuid.raw)}", bus_id.value.decode())
