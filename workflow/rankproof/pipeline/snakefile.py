"""What the Snakefile needs, so that its rules only declare."""

import shlex
import sys
from collections.abc import Callable, Mapping
from pathlib import Path
from typing import Any

from rankproof.launch.environment import own_variables, with_setup, with_variables
from rankproof.model.errors import UsageError
from rankproof.model.launch import Launch, Stack
from rankproof.model.plan import BUILT, PASSED, PLAN_FILE, RUNS, STATE, Plan
from rankproof.model.records import DONE_FILE
from rankproof.pipeline import stages
from rankproof.quick_start import python_module

_SETTINGS = ("out", "ranks", "soc", "fresh")  # of --config


class Pipeline:
    """`rankproof run` has opened the run already, and so has the Snakemake that submitted this one as a job."""

    def __init__(self, workflow: Any) -> None:
        settings = dict(entry.split("=", 1) for entry in workflow.config_settings.config_args or ())
        self.out = Path(str(settings.get("out", "results")))
        self._speaks = workflow.is_main_process and "plan" not in settings
        if self._speaks:
            self.plan = self._open(settings, workflow.overwrite_configfiles)
        else:
            self.plan = Plan.read(self.out / settings.get("plan", PLAN_FILE))
        self._launches = {study.folder: study.launch for study in self.plan.studies}
        self._places = {folder: place for place, folder in enumerate(self._launches)}
        self._builds = self.plan.builds()

    def _open(self, settings: Mapping[str, Any], files: list[Path]) -> Plan:
        from rankproof.pipeline.results_folder import open_run
        from rankproof.pipeline.snakemake_arguments import read_snakemake_arguments
        from rankproof.pipeline.terminal import print_age, print_summary
        from rankproof.plan.request import Request

        try:
            if strange := [name for name in settings if name not in _SETTINGS]:
                raise UsageError(f"--config takes {', '.join(_SETTINGS)}; put {strange[0]} in a --configfile")
            if len(files) > 1:
                raise UsageError("give one --configfile: rankproof does not merge configs")
            executor, dry_run = read_snakemake_arguments(sys.argv[1:])
            request = Request(
                self.out,
                files[0] if files else None,
                fresh=str(settings.get("fresh", "")).lower() in ("1", "true", "yes"),
                ranks=settings.get("ranks"),
                socs=[str(settings["soc"])] if "soc" in settings else [],
                executor=executor,
                dry_run=dry_run,
            )
            self._run = open_run(request)
        except (UsageError, OSError) as error:
            print(f"Error: {error}", file=sys.stderr)
            sys.exit(2)
        if self._run.is_current and not dry_run:
            print_age(self.out)
            if (self.out / PASSED).exists():  # Snakemake calls no handler when it has nothing to do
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
        return self.path(f"{RUNS}/{launch}/{DONE_FILE}")

    def done_files(self) -> list[str]:
        return [self.done_file(folder) for folder in self._launches]

    def missing_builds(self, wildcards: Any) -> list[str]:
        """Every launch waits for every build: a compiler would spoil its times, and a broken one stops the run."""
        if Path(self.done_file(wildcards.launch)).exists():
            return []
        return [self.built_file(name) for name, build in self._builds.items() if not build.path.exists()]

    def priority(self, wildcards: Any) -> int:
        """Keeps the planned order. With a priority below 0, Snakemake would start every job at once."""
        return len(self._places) - self._places[wildcards.launch]

    def of_launch(self, find: Callable[[Launch], Any]) -> Callable[[Any], Any]:
        """A resource of the launch, or of the first one that needs the build."""

        def resource(wildcards: Any) -> Any:
            name = wildcards.get("launch")
            return find(self._launches[name] if name else self._builds[wildcards.build].launch)

        return resource

    def command(self, stage: str) -> Callable[[Any], str]:
        def words(wildcards: Any) -> str:
            module = [*python_module(stages.__name__), stage, str(self.out.absolute()), *wildcards]
            stack = self._builds[wildcards.build].launch.stack if stage == "build" else Stack()
            return shlex.join(with_variables(own_variables() | self.plan.cluster, with_setup(stack, module)))

        return words

    def close(self) -> None:
        stages.conclude(self.out)
        if self._speaks:
            from rankproof.pipeline.terminal import print_outcome

            print_outcome(self.out)
