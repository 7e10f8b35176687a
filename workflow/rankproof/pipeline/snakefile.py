"""What the Snakefile needs, so that its rules only declare."""

import atexit
import shlex
import sys
from collections.abc import Callable, Mapping
from pathlib import Path
from typing import Any

from rankproof.launch.environment import own_variables, with_variables
from rankproof.model.common.errors import UsageError
from rankproof.model.launch import Launch
from rankproof.model.plan import BUILT, PASSED, PLAN_FILE, Plan, done_file
from rankproof.model.stored.folder import STATE, Keeping
from rankproof.model.stored.withheld import forget_withheld
from rankproof.model.study import Study
from rankproof.pipeline import stages
from rankproof.quick_start import python_module

_SETTINGS = ("out", "ranks", "soc", "fresh")  # of --config
_MODULE_SETTINGS = ("out", "ranks", "fresh")  # beside the keys of a config file


class Pipeline:
    """`rankproof run` has opened the run already, and so has the Snakemake that submitted this one as a job."""

    def __init__(self, workflow: Any, config: Mapping[str, Any]) -> None:
        if workflow.modifier.is_main_snakefile():
            settings = dict(entry.split("=", 1) for entry in workflow.config_settings.config_args or ())
            files, values = workflow.overwrite_configfiles, None
            self.out = Path(str(settings.get("out", "results")))
        else:  # a module of another Snakefile, whose own command line and config files are not meant for us
            settings = {name: value for name, value in config.items() if name in _MODULE_SETTINGS}
            files, values = [], {name: value for name, value in config.items() if name not in settings}
            # Absolute, so that Snakemake does not add the module's prefix a second time.
            self.out = Path(workflow.modifier.path_modifier.prefix or "", settings.get("out", "results")).absolute()
        self._speaks = workflow.is_main_process and "plan" not in settings
        if self._speaks:
            self.plan = self._open(settings, files, values)
        else:
            self.plan = Plan.read(self.out / settings.get("plan", PLAN_FILE))
        self._studies = {study.folder: study for study in self.plan.studies}
        self._places = {folder: place for place, folder in enumerate(self._studies)}
        self._builds = self.plan.builds()

    def _open(self, settings: Mapping[str, Any], files: list[Path], values: dict[str, Any] | None) -> Plan:
        from rankproof.pipeline.results_folder import open_run
        from rankproof.pipeline.snakemake_arguments import read_snakemake_arguments
        from rankproof.pipeline.terminal import print_summary
        from rankproof.plan.request import Request

        try:
            if strange := [name for name in settings if name not in _SETTINGS]:
                raise UsageError(f"--config takes {', '.join(_SETTINGS)}; put {strange[0]} in a --configfile")
            if len(files) > 1:
                raise UsageError("give one --configfile: rankproof does not merge configs")
            executor, dry_run = read_snakemake_arguments(sys.argv[1:])
            is_fresh = str(settings.get("fresh", "")).lower() in ("1", "true", "yes")
            request = Request(
                self.out,
                files[0] if files else values or None,
                keeping=Keeping.NOTHING if is_fresh else Keeping.ALL,
                ranks=str(settings["ranks"]) if "ranks" in settings else None,
                socs=[str(settings["soc"])] if "soc" in settings else [],
                executor=executor,
                dry_run=dry_run,
                is_snakemakes=True,
            )
            self._run = open_run(request)
        except (UsageError, OSError) as error:
            print(f"Error: {error}", file=sys.stderr)
            sys.exit(2)
        if (self.out / PASSED).exists() and not dry_run:  # Snakemake calls no handler when it has nothing to do
            atexit.register(forget_withheld, self.out)
            print_summary(self.out)
        return self._run.plan

    def no_environment(self, wildcards: Any) -> None:
        """Every rule runs in rankproof's own: its torch and MPI are under test, so no other may stand in."""

    def path(self, name: str) -> str:
        return str(self.out / name)

    def log(self, name: str) -> str:
        return self.path(f"{STATE}/logs/{name}.log")

    def built_file(self, build: str) -> str:
        return self.path(f"{BUILT}/{build}")

    def done_file(self, launch: str) -> str:
        return self.path(done_file(launch))

    def done_files(self) -> list[str]:
        return [self.done_file(folder) for folder in self._studies]

    def missing_builds(self, wildcards: Any) -> list[str]:
        """Every launch waits for every build: a compiler would spoil its times, and a broken one stops the run."""
        if Path(self.done_file(wildcards.launch)).exists():
            return []
        return [self.built_file(name) for name, build in self._builds.items() if not build.path.exists()]

    def earlier_studies(self, wildcards: Any) -> list[str]:
        return [self.done_file(folder) for folder in self._studies[wildcards.launch].after]

    def of_study(self, find: Callable[[Study], Any]) -> Callable[[Any], Any]:
        return lambda wildcards: find(self._studies[wildcards.launch])

    def priority(self, wildcards: Any) -> int:
        """Keeps the planned order."""
        return len(self._places) - self._places[wildcards.launch]

    def of_launch(self, find: Callable[[Launch], Any]) -> Callable[[Any], Any]:
        """A resource of the launch, or of the first one that needs the build."""

        def resource(wildcards: Any) -> Any:
            name = wildcards.get("launch")
            return find(self._studies[name].launch if name else self._builds[wildcards.build].launch)

        return resource

    def command(self, stage: str) -> Callable[[Any], str]:
        def words(wildcards: Any) -> str:
            module = [*python_module(stages.__name__), stage, str(self.out.absolute()), *wildcards]
            return shlex.join(with_variables(own_variables() | self.plan.cluster, module))

        return words

    def close(self) -> None:
        stages.conclude(self.out)
        if self._speaks:
            from rankproof.pipeline.terminal import print_outcome

            print_outcome(self.out)
