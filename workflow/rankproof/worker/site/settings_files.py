"""The files that libraries take their settings from, beside the environment."""

import os
import re
from collections.abc import Iterator, Mapping, Sequence
from pathlib import Path

_OPEN_MPI_FILE_LISTS = ("mca_param_files", "mca_base_param_files", "mca_base_envar_file_prefix")  # the last is --tune
_ASSIGNMENT = re.compile(r"([\w.]+)\s*=\s*(.*)")
_OTHER_LINES = "the other lines"  # no library's setting, so only a change in them is shown


def settings_files(libraries: Sequence[Path], variables: Mapping[str, str], folder: Path) -> list[tuple[Path, str]]:
    """Those that the libraries look for and find, each with the prefix that makes its names those of variables."""
    places = (place for library in libraries for place in _places(library, variables))
    found = {Path(os.path.normpath(folder / place)): prefix for place, prefix in places if place}
    return [(path, prefix) for path, prefix in found.items() if os.access(path, os.R_OK) and path.is_file()]


def _places(library: Path, variables: Mapping[str, str]) -> Iterator[tuple[str, str]]:
    home, etc = variables.get("HOME", ""), f"{library.resolve().parent.parent}/etc"
    if library.name.startswith("libopen-pal"):
        yield from ((place, "OMPI_MCA_") for place in _open_mpi_places(home, etc, variables))
    elif library.name.startswith("libpmix"):
        yield from ((place, "PMIX_MCA_") for place in (f"{etc}/pmix-mca-params.conf", f"{home}/.pmix/mca-params.conf"))
    elif library.name.startswith(("libmpi.so.12", "libmpich", "libmpi_abi")):
        yield "/etc/mpich.conf", ""
    elif library.name.startswith("libucs"):
        folders = ("/etc/ucx", f"{etc}/ucx", home, variables.get("UCX_CONFIG_DIR", "."), ".")
        yield from ((f"{each}/ucx.conf", "") for each in folders)
    elif library.name.startswith("libucc"):
        yield from ((place, "") for place in (variables.get("UCC_CONFIG_FILE", ""), f"{home}/ucc.conf"))
        yield f"{etc}/../share/ucc.conf", ""
    elif library.name.startswith("libfabric"):
        yield from ((f"{each}/libfabric.conf", "") for each in ("/etc", etc))
    elif library.name.startswith("libnccl"):
        yield from ((place, "") for place in ("/etc/nccl.conf", variables.get("NCCL_CONF_FILE", f"{home}/.nccl.conf")))


def _open_mpi_places(home: str, etc: str, variables: Mapping[str, str]) -> Iterator[str]:
    if prefix := variables.get("OPAL_PREFIX"):
        etc = f"{prefix}/etc"
    elif etc.startswith("/usr/lib/"):  # Debian's
        etc = "/etc/openmpi"
    elif etc.startswith("/usr/lib64/"):  # Red Hat's
        etc = f"/etc/openmpi-{os.uname().machine}"
    etc = variables.get("OPAL_SYSCONFDIR", etc)
    yield from (f"{etc}/openmpi-mca-params.conf", f"{etc}/openmpi-mca-params-override.conf")
    yield f"{home}/.openmpi/mca-params.conf"
    for name in _OPEN_MPI_FILE_LISTS:
        yield from re.split("[,:]", variables.get(f"OMPI_MCA_{name}", ""))


def read_settings(path: Path, prefix: str) -> dict[str, str]:
    settings, others = {}, []
    for line in path.read_text(encoding="utf-8-sig", errors="replace").splitlines():
        text = line.partition("#")[0].strip()
        if assignment := _ASSIGNMENT.fullmatch(text):
            settings[prefix + assignment[1]] = assignment[2]
        elif text:
            others.append(text)
    return settings | ({_OTHER_LINES: "\n".join(others)} if others else {})
