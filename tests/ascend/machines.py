"""Stand-ins for an Ascend machine's driver and toolkit."""

import platform
import shlex
import shutil

from rankproof.model.common.paths import KERNELS

A2_CHIPS = """\tNPU ID          Chip ID         Chip Logic ID   Chip Name
\t2               0               0               Ascend 910B4
\t2               1               -               Mcu
\t4               0               1               Ascend 910B4
\t4               1               -               Mcu
"""
A3_CHIPS = """\tNPU ID     Chip ID    Chip Logic ID    Chip Phy-ID    Chip Name
\t-1         0          -                -              Mcu
\t0          0          0                0              Ascend910
\t0          1          1                1              Ascend910
\t0          2          -                -              Mcu
\t1          0          2                2              Ascend910
\t1          1          3                3              Ascend910
"""
A5_CHIPS = """NPU ID  Slot ID  Chip ID  Chip Phy-ID  Chip Name
0       74       0        0            Ascend950PR
1       76       0        1            Ascend950PR
"""


def board(chip_name, npu_name):
    return f"\tNPU ID      : 0\n\tChip Type   : Ascend\n\tChip Name   : {chip_name}\n\tNPU Name    : {npu_name}\n"


def write_script(path, text):
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_text(text)
    path.chmod(0o755)


class Machine:
    def __init__(self, folder, patch):
        self.folder, self._patch = folder, patch
        self.home = folder / "CANN home"
        self.toolkit = self.home / f"{platform.machine()}-linux"
        self.bisheng = self.home / "bin/bisheng"

    def install_npus(self, chips, board="", status=0):
        answer = f'if [ "$2" = -m ]; then printf %s {shlex.quote(chips)}; else printf %s {shlex.quote(board)}; fi'
        if "Slot ID" in chips:  # an A5's npu-smi has no option -c
            answer = f'case " $* " in *" -c "*) exit 215;; esac\n{answer}'
        write_script(self.folder / "bin/npu-smi", f"#!/bin/sh\n{answer}\nexit {status}\n")

    def install_cann(self, version="9.1.0"):
        """PTO's headers are the model's."""
        shutil.copytree(KERNELS / "ascend/sim/include/pto", self.toolkit / "include/pto")
        (self.toolkit / "ascend_toolkit_install.info").write_text(
            f"package_name=Ascend-cann-toolkit\nversion={version}\ninnerversion=V100R001C25\n"
        )
        (self.home / "lib64").mkdir()
        (self.home / "lib64/libopapi.so").touch()
        write_script(self.bisheng, "#!/bin/sh\nexit 1\n")
        self._patch.setenv("ASCEND_HOME_PATH", str(self.home))
