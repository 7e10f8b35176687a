"""Working out a process's loadout, on its own node."""

import os
import re
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path

from rankproof.model.site.libraries import file_signature
from rankproof.model.stored.loadout import Loadout
from rankproof.model.stored.settings import is_library_setting, shown
from rankproof.worker.site.open_mpi_settings import LAUNCHER_FRAMEWORKS
from rankproof.worker.site.settings_files import read_settings, settings_files

_COMMUNICATES = re.compile(
    r"(lib(mpi\w*|open-pal|pmix|fabric|\w+-fi|uc[cmpst]\w*|hcoll|sharp\w*|psm\w*|ibverbs|mlx5|efa|cxi"
    r"|[nrh]?ccl[\w-]*|gloo\w*)(-[0-9a-f]{8})?|mca_(btl|coll|mtl|op|osc|pml)_\w+)\.so"
)
# What a launcher, or rankproof, sets anew for each rank, node or launch.
_PLACES_A_RANK = re.compile(
    rf"(OMPI|PRTE)_MCA_(({LAUNCHER_FRAMEWORKS})(_\w+)?|PREFIXES|cpu_type|initial_wdir|num_procs|mpi_oversubscribe)"
    r"|OMPI_MCA_shmem_RUNTIME_QUERY_hint"
    r"|I_MPI_(INFO_\w+|PIN_(INFO|MAPPING|DOM|UNIT)|HYDRA_UUID|RETURN_WIN_MEM_NUMA)"
    r"|(MPICH|MPIR_CVAR_CH3)_INTERFACE_HOSTNAME|MV[2P]_(COMM_WORLD_\w+|NODE_ID)|(FI_PSM2?|PSM3)_UUID"
    r"|(CUDA|ASCEND|ASCEND_RT)_VISIBLE_DEVICES|ASCEND_DEVICE_ID|NCCL_(DEBUG_FILE|HOSTID)"
)
_NAMES_A_TUNING_FILE = re.compile(
    r"OMPI_MCA_\w+_rules_filename|MPIR_CVAR_\w+_JSON_FILE\w*|I_MPI_TUNING(_BIN)?|NCCL_(TOPO|GRAPH|TUNER_CONFIG)_FILE"
)
_SYSTEM_PRELOADS = Path("/etc/ld.so.preload")


@dataclass(frozen=True)
class Process:
    """What is seen of a process at one moment."""

    variables: Mapping[str, str]
    folder: Path  # its working directory
    libraries: Sequence[Path] = ()  # by the names that the loader used
    mpi: Path | None = None  # the one that its MPI calls go to

    @property
    def communication_libraries(self) -> list[Path]:
        return [path for path in self.libraries if path == self.mpi or _COMMUNICATES.match(path.name)]


def loadout_of(process: Process, *, started: bool) -> Loadout:
    variables = {
        name: value
        for name, value in sorted(process.variables.items())
        if is_library_setting(name) and not _PLACES_A_RANK.fullmatch(name)
    }
    if search_path := variables.get("LD_LIBRARY_PATH"):  # each daemon of Open MPI's adds its own folder again
        variables["LD_LIBRARY_PATH"] = os.pathsep.join(dict.fromkeys(search_path.split(os.pathsep)))
    lists = {"LD_PRELOAD": variables.pop("LD_PRELOAD", "")}
    if _SYSTEM_PRELOADS.exists():
        lists[str(_SYSTEM_PRELOADS)] = _SYSTEM_PRELOADS.read_text(errors="replace")
    preloads = {source: told for source, names in lists.items() if (told := _preloads(names, process))}
    libraries = {path.name: file_signature(path) for path in sorted(process.communication_libraries)}
    return Loadout(started, libraries, preloads, shown(variables), _file_settings(process))


def _preloads(names: str, process: Process) -> str:
    loaded = {path.name: path for path in process.libraries}
    paths = (loaded.get(Path(name).name, process.folder / name) for name in re.findall(r"[^\s:]+", names))
    return ", ".join(map(file_signature, dict.fromkeys(paths)))


def _file_settings(process: Process) -> dict[str, str]:
    found: dict[str, str] = {}
    sources = [dict(process.variables)]
    for path, prefix in settings_files(process.communication_libraries, process.variables, process.folder):
        sources.append(settings := read_settings(path, prefix))
        found |= {f"{name} in {path}": value for name, value in shown(settings).items()}
    for settings in reversed(sources):  # a variable wins over a file
        for name in filter(_NAMES_A_TUNING_FILE.fullmatch, settings):
            if settings[name]:
                found[f"the file of {name}"] = file_signature(process.folder / settings[name])
    return found
