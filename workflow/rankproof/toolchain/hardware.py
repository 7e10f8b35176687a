"""This machine, as the manifest describes it."""

import os
import platform
import re
from pathlib import Path
from typing import Any

from rankproof.model.site.machine import kilobyte_fields
from rankproof.toolchain.socs import FAMILIES


def describe_host() -> dict[str, Any]:
    # Arm kernels give a part number where x86 ones give a name.
    cpu = re.search(r"^(?:model name|CPU part)\s*: (.+)$", Path("/proc/cpuinfo").read_text(), re.MULTILINE)
    families = [family for family in FAMILIES.values() if family.name != "host"]
    return {
        "cpu": cpu[1] if cpu else platform.machine(),
        "cores": os.cpu_count(),
        "memory_bytes": kilobyte_fields("/proc/meminfo")["MemTotal"],
        "kernel": platform.release(),
        "devices": [soc for family in families for soc in family.devices()],
        "device_names": [name for family in families for name in family.device_names()],
    }
