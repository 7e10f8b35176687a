"""Running Snakemake for `rankproof run`: out of sight, and taking its jobs along when it is stopped."""

import os
import signal
import subprocess
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager, suppress
from functools import partial

from rankproof.launch.environment import own_variables, submitting_environment
from rankproof.model.machine import signal_when_orphaned
from rankproof.model.paths import PROFILES, SNAKEFILE
from rankproof.model.plan import PLAN_FILE, STATE, Plan
from rankproof.plan.request import Request
from rankproof.quick_start import python_module

LOG_FILE = f"{STATE}/snakemake.log"
DEFAULT_ARGUMENTS = ("--snakefile", str(SNAKEFILE), "--workflow-profile", str(PROFILES / "default"))

_DRY_PLAN = f"{STATE}/dry-run.json"
_POLL_S = 0.25


def run_snakemake(request: Request, plan: Plan, arguments: Sequence[str], tick: Callable[[], None] | None) -> int:
    """With a `tick`, which is called while it runs, its own text goes to a log."""
    if request.dry_run:
        plan.write(request.out / _DRY_PLAN)
    # The results folder is the working directory, so that no rule holds a path that the user named.
    settings = ["--config", "out=.", f"plan={_DRY_PLAN if request.dry_run else PLAN_FILE}"]
    command = [*python_module("snakemake"), *arguments, *DEFAULT_ARGUMENTS]
    has_profile = "SNAKEMAKE_PROFILE" in os.environ or any(word.startswith("--profile") for word in arguments)
    if request.executor == "slurm" and not has_profile:
        command += ["--profile", str(PROFILES / "slurm")]
    # Submitted jobs must be cancelled; local ones notice that their parent has gone.
    last_signal = signal.SIGKILL if request.executor == "local" else signal.SIGINT
    with (request.out / LOG_FILE).open("wb") as log:
        snakemake = subprocess.Popen(
            [*command, "--directory", str(request.out.absolute()), *settings],
            env=os.environ | own_variables() if request.executor == "local" else submitting_environment(),
            stdin=subprocess.DEVNULL,
            stdout=log if tick else None,
            stderr=log if tick else None,
            start_new_session=True,
            preexec_fn=partial(_prepare_child, last_signal),
        )
    with _forwarding_signals(snakemake, request.executor):
        while snakemake.returncode is None:
            with suppress(subprocess.TimeoutExpired):
                snakemake.wait(_POLL_S)
            if tick:
                tick()
    return snakemake.returncode


def _prepare_child(last_signal: int) -> None:
    signal.signal(signal.SIGINT, signal.SIG_DFL)  # a script's `&` has it ignored, and it is what cancels jobs
    signal_when_orphaned(last_signal)


@contextmanager
def _forwarding_signals(snakemake: subprocess.Popen, executor: str) -> Iterator[None]:
    def forward(number: int, _: object) -> None:
        # On SIGTERM Snakemake waits for its submitted jobs; only on SIGINT does it cancel them.
        passed = signal.SIGTERM if number == signal.SIGTERM and executor == "local" else signal.SIGINT
        with suppress(ProcessLookupError):
            os.killpg(snakemake.pid, passed)

    caught = [number for number in (signal.SIGINT, signal.SIGTERM, signal.SIGHUP) if _is_heeded(number)]
    before = {number: signal.signal(number, forward) for number in caught}
    try:
        yield
    finally:
        for number, handler in before.items():
            signal.signal(number, handler)


def _is_heeded(number: signal.Signals) -> bool:
    """nohup has the hang-up ignored, and that must hold."""
    return number != signal.SIGHUP or signal.getsignal(number) != signal.SIG_IGN
