"""Building a kernel library with CMake, into a cache folder named by all that it depends on."""

import fcntl
import os
import platform
import shutil
import subprocess
import sysconfig
from functools import cache
from pathlib import Path

from rankproof.model.common.errors import BuildError, MissingToolError
from rankproof.model.common.hashing import hash_sources, hash_value
from rankproof.model.common.paths import KERNELS
from rankproof.toolchain.host import compiler_version, require_compiler
from rankproof.toolchain.socs import resolve


def cache_folder() -> Path:
    user_cache = Path(os.environ.get("XDG_CACHE_HOME") or Path.home() / ".cache")
    return Path(os.environ.get("RANKPROOF_CACHE") or user_cache / "rankproof").absolute()


def tool_path() -> str:
    """PATH with this environment's programs first, whether or not it was activated."""
    return os.pathsep.join([sysconfig.get_path("scripts"), os.environ.get("PATH", os.defpath)])


@cache
def source_hash(library: str, soc: str = "host") -> str:
    family, _ = resolve(soc)
    return hash_sources(KERNELS / name for name in ("CMakeLists.txt", "include", *family.libraries[library]))


def cmake_arguments(library: str, soc: str) -> list[str]:
    family, soc = resolve(soc)
    return [
        f"-DRANKPROOF_FOLDER={family.libraries[library][0]}",
        f"-DRANKPROOF_LIBRARY={library}",
        f"-DRANKPROOF_WERROR={os.environ.get('RANKPROOF_WERROR', 'OFF')}",
        *family.cmake_arguments(library, soc),
    ]


def library_path(library: str, soc: str = "host") -> Path:
    """Where the library is once built. It exists only when whole."""
    family, soc = resolve(soc)
    toolchain = [platform.machine(), compiler_version(), os.environ.get("CXXFLAGS"), family.versions(library)]
    key = hash_value([source_hash(library, soc), cmake_arguments(library, soc), toolchain])
    return cache_folder() / soc / f"{library}-{key}" / f"librankproof_{library.replace('-', '_')}.so"


def build(library: str, soc: str = "host", target: Path | None = None) -> Path:
    """Build the library unless the cache has it. Processes that race for one take turns."""
    target = target or library_path(library, soc)
    if not target.exists():
        require_compiler()
        target.parent.mkdir(parents=True, exist_ok=True)
        with (target.parent / "lock").open("w") as lock:
            fcntl.flock(lock, fcntl.LOCK_EX)
            if not target.exists():
                _compile(library, soc, target)
    return target


def _compile(library: str, soc: str, target: Path) -> None:
    path = tool_path()
    cmake = shutil.which("cmake", path=path)
    if not cmake:
        raise MissingToolError("cmake was not found; install it with `pip install cmake ninja`")
    work = target.parent / "cmake"
    shutil.rmtree(work, ignore_errors=True)
    generator = ["-G", "Ninja"] if shutil.which("ninja", path=path) else []
    for command in (
        [cmake, "-S", str(KERNELS), "-B", str(work), *generator, *cmake_arguments(library, soc)],
        [cmake, "--build", str(work), "--parallel", str(len(os.sched_getaffinity(0)))],
    ):
        step = subprocess.run(
            command, env=os.environ | {"PATH": path}, stdout=subprocess.PIPE, stderr=subprocess.STDOUT, errors="replace"
        )
        if step.returncode:
            raise BuildError(f"the {library} kernels did not build for {soc}:\n{step.stdout}")
    (work / target.name).replace(target)
    shutil.rmtree(work)
