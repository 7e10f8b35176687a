"""Which SoCs a config means, and which backend runs on which."""

from rankproof.model.backends import BACKENDS
from rankproof.model.launch import Placement, Stack
from rankproof.pipeline.survey import Site
from rankproof.plan.config import Config
from rankproof.plan.launches import launched_backends
from rankproof.plan.suite import Suite
from rankproof.toolchain.socs import FAMILIES, resolve

AUTO = "auto"

_NOT_FOUND = {"cuda": "NVIDIA GPU (nvidia-smi lists none)", "ascend": "Ascend NPU (npu-smi lists none)"}


def choose_socs(config: Config, site: Site, takes_found: bool) -> tuple[dict[str, list[str]], list[str]]:
    """The SoCs of each backend, and what `auto` did not find.

    A SoC that no suite has a backend for gains a suite of its kernels, so that naming one never passes untried.
    With `takes_found`, so does one that `auto` found.
    """
    named = [resolve(soc) for soc in config.soc if soc.strip().lower() != AUTO]
    socs = {name: [soc for family, soc in named if family.name == name] for name in FAMILIES} | {"host": ["host"]}
    wanted = [name for name in FAMILIES if socs[name] and name != "host"]
    not_found = []
    if len(named) < len(config.soc):
        devices, unusable = _detect(config, site)
        for name in (name for name in FAMILIES if not socs[name]):
            socs[name] = [soc for soc in dict.fromkeys(devices) if FAMILIES[name].canonical(soc)]
            not_found += [unusable[soc] for soc in socs[name] if soc in unusable] if socs[name] else [_NOT_FOUND[name]]
            if takes_found and socs[name] and not unusable.keys() & socs[name]:
                wanted.append(name)
    else:
        devices = []
    used = {BACKENDS[backend].family for job in config.jobs for backend in job.backends}
    for name in (name for name in wanted if name not in used):
        present = sum(soc in socs[name] for soc in devices)
        config.suites.append(_kernel_suite(name, config, present))
    backends = {backend: BACKENDS[backend].family for job in config.jobs for backend in launched_backends(job)}
    chosen = {
        backend: list(dict.fromkeys(socs[name])) or [FAMILIES[name].default_soc] for backend, name in backends.items()
    }
    return chosen, not_found


def _detect(config: Config, site: Site) -> tuple[list[str], dict[str, str]]:
    on_devices = (job for job in config.jobs if any(BACKENDS[backend].family != "host" for backend in job.backends))
    job = next(on_devices, config.jobs[0])
    on_gpus = any(BACKENDS[name].family == "cuda" and not BACKENDS[name].simulated for name in job.backends)
    placement = Placement(gpus=job.gpus or int(on_gpus), partition=job.partition, account=job.account)
    stack = Stack(setup=tuple(config.setup), directory=str(config.directory or ""))
    [answer] = site.ask(stack, placement, detect=True)
    return answer["hardware"]["devices"], answer["unusable"]


def _kernel_suite(family: str, config: Config, devices: int) -> Suite:
    first = config.jobs[0]
    # NPU ranks cannot share a device, and a suite that was not asked for must not stop the run.
    fitting = [ranks for ranks in first.ranks if ranks <= devices] or [devices]
    return Suite.model_validate(
        {
            "name": f"{family}-kernels",
            "backends": family,
            "collectives": list(BACKENDS[family].collectives),
            "algorithms": list(BACKENDS[family].algorithms["all_gather"]),
            "ranks": fitting if devices and family == "ascend" else first.ranks,
            "sizes": {"min": "1K", "max": "16M", "factor": 4},
            "partition": first.partition,
            "account": first.account,
        }
    )
