"""The environment that ranks start in, and the part of it that may be recorded."""

import os
import re
import shlex
from collections.abc import Mapping, Sequence

from rankproof.model.common.paths import PACKAGE
from rankproof.model.launch import Stack
from rankproof.model.stored.settings import is_library_setting, shown
from rankproof.model.stored.withheld import NOTHING_WITHHELD, Withheld

# Left by a launcher around rankproof itself, they would pass for our ranks' own.
_OUTER_RANK = re.compile(r"PMI_\w+|PMIX_(?!MCA)\w+|OMPI_COMM_\w+|(LOCAL_)?RANK|WORLD_SIZE|MASTER_(ADDR|PORT)|PET_\w+")

# With these, each task of a step would see only some of the job's GPUs, and the probe, which is one task, only one.
_GPUS_PER_TASK = re.compile(r"SLURM_(GPUS_PER_TASK|NTASKS_PER_GPU|GPU_BIND|TRES_BIND|TRES_PER_TASK)")

# Snakemake sets these to the whole machine, and every rank would inherit that.
_THREAD_COUNTS = ("OMP_NUM_THREADS", "MKL_NUM_THREADS", "OPENBLAS_NUM_THREADS")


def recordable(variables: Mapping[str, str]) -> dict[str, str]:
    return shown({name: variables[name] for name in sorted(variables) if is_library_setting(name)})


def own_variables() -> dict[str, str]:
    """What any process of ours needs. A checkout that was never installed is found through PYTHONPATH."""
    if (PACKAGE / "bundled").exists():
        return {}
    paths = [str(PACKAGE.parent), *filter(None, os.environ.get("PYTHONPATH", "").split(os.pathsep))]
    return {"PYTHONPATH": os.pathsep.join(dict.fromkeys(paths))}


def cluster_variables() -> dict[str, str]:
    """How Slurm's commands find their cluster, where that is not the usual way."""
    return {name: os.environ[name] for name in ("SLURM_CONF", "SLURM_CONF_SERVER") if name in os.environ}


def submitting_environment() -> dict[str, str]:
    """From inside a job, srun would start a step of that job, and not a new one."""
    in_job = "SLURM_JOB_ID" in os.environ
    kept = {name: value for name, value in os.environ.items() if not (in_job and name.startswith("SLURM_"))}
    return kept | cluster_variables() | own_variables()


def launcher_environment(through_slurm: bool) -> dict[str, str]:
    """An mpiexec that sees Slurm's variables places its ranks by them, so a launch on this host gets none."""
    return {
        name: value
        for name, value in (os.environ | dict.fromkeys(_THREAD_COUNTS, "1") | own_variables()).items()
        if not (_OUTER_RANK.fullmatch(name) or _GPUS_PER_TASK.fullmatch(name))
        and (through_slurm or not name.startswith("SLURM_"))
    }


def with_variables(variables: Mapping[str, str], command: Sequence[str]) -> list[str]:
    return ["env", *(f"{name}={value}" for name, value in variables.items()), *command] if variables else list(command)


def with_setup(stack: Stack, command: Sequence[str], withheld: Withheld = NOTHING_WITHHELD) -> list[str]:
    """The command, after the site's shell lines and with the config's variables, which win."""
    command = list(map(withheld.reveal, with_variables(stack.variables, command)))
    if not stack.setup and not stack.directory:
        return command
    lines = [*([f"cd {shlex.quote(stack.directory)}"] if stack.directory else []), *map(withheld.reveal, stack.setup)]
    steps = [f"{{ {line}\n}} || {{ echo {shlex.quote(f'set-up failed: {line}')} >&2; exit 1; }}" for line in lines]
    return ["bash", "-c", "\n".join([*steps, f"exec {shlex.join(command)}"])]
