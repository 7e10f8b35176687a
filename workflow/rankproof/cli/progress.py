"""Showing how far a run is, from the files that its ranks write."""

import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from pathlib import Path

from rich.console import Console
from rich.progress import BarColumn, MofNCompleteColumn, Progress, TextColumn, TimeElapsedColumn

from rankproof.model.launch import Launch
from rankproof.model.phrases import counted
from rankproof.model.plan import RUNS
from rankproof.model.records import attempt_folders, records_file
from rankproof.model.work import Training
from rankproof.pipeline.results_folder import Run, is_done

_LOOK_S = 1.0  # looking takes time from the ranks


def describe(launch: Launch) -> str:
    axes = [launch.backend, counted(launch.ranks, "rank"), launch.mpi, launch.environment]
    axes += [
        launch.soc * (launch.soc != "host"),
        launch.work.settings["trial"] if isinstance(launch.work, Training) else "",
    ]
    axes += [counted(launch.placement.nodes, "node")] * (launch.placement.nodes > 1)
    axes += [f"repeat {launch.repeat + 1}"] * bool(launch.repeat)
    return f"{launch.suite}: {', '.join(filter(None, axes))}"


@contextmanager
def showing_progress(run: Run, out: Path) -> Iterator[Callable[[], None]]:
    """A line for each finished launch; on a terminal, a bar as well."""
    console = Console(markup=False, highlight=False, emoji=False, soft_wrap=True)
    waiting = list(run.pending)
    total = sum(len(launch.task_ids) for launch in waiting)
    builds = [build for build in run.plan.builds().values() if waiting and not build.path.exists()]
    if waiting:
        kept = len(run.plan.runnable) - len(waiting)
        launches = f"{len(waiting):,} launch{'es' * (len(waiting) != 1)}"
        console.print(f"Running {counted(total, 'case')} in {launches}" + f"; keeping {kept:,} finished" * bool(kept))
    if builds:
        console.print(f"Building kernels: {', '.join(f'{build.library} ({build.soc})' for build in builds)}")
    columns = (TextColumn("{task.description}", markup=False), BarColumn(), MofNCompleteColumn(), TimeElapsedColumn())
    hidden = not (console.is_terminal and waiting)
    with Progress(*columns, console=console, auto_refresh=False, transient=True, disable=hidden) as bar:
        task, looked = bar.add_task("", total=total), 0.0

        def look() -> None:
            for launch in [launch for launch in waiting if is_done(out, launch)]:
                waiting.remove(launch)
                console.print(f"  [{len(run.pending) - len(waiting)}/{len(run.pending)}] {describe(launch)}")
            if not hidden:
                running = {describe(launch): left for launch in waiting if (left := _left(out, launch)) is not None}
                idle = "building" if not all(build.path.exists() for build in builds) else "waiting to start"
                done = total - sum(len(launch.task_ids) for launch in waiting) + sum(running.values())
                doing = next(iter(running), idle if waiting else "writing the report")
                bar.update(task, description=doing, completed=done, refresh=True)

        def tick() -> None:
            nonlocal looked
            if time.monotonic() - looked > _LOOK_S:
                look()
                looked = time.monotonic()

        yield tick
        look()


def _left(out: Path, launch: Launch) -> int | None:
    """Tasks that rank 0 has left, or None before the launch starts."""
    files = [records_file(attempt, 0) for attempt in attempt_folders(out / RUNS / launch.folder)]
    try:
        return sum(file.read_bytes().count(b'"leave"') for file in files) if files else None
    except OSError:  # a command has no records, and a launch that starts over clears its own
        return 0
