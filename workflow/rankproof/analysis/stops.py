"""Why ranks stopped short of their work, and which of them is to blame."""

import re
import signal
from collections import Counter
from collections.abc import Iterable
from dataclasses import dataclass, field
from pathlib import Path

from rankproof.analysis.phrases import counted, listing, rank_phrase
from rankproof.analysis.stories import Story
from rankproof.model.launch import Launch
from rankproof.model.records import LAUNCHER_LOG, Ending, log_file, log_tail
from rankproof.model.status import Status

# What a library says when the fault is another rank's.
_LOST_PEER = re.compile(r"connection (closed|reset|refused)|broken pipe|\bpeer\b", re.IGNORECASE)


@dataclass(frozen=True)
class Stop:
    status: Status
    cause: str  # shared by stops of one kind, so it names no rank
    reason: str
    blamed: list[int] = field(default_factory=list)
    details: dict[int, str] = field(default_factory=dict)  # by rank: a Python stack, or the end of a log
    log: Path | None = None  # the one to read first


def explain_stop(launch: Launch, attempt: Path, ending: Ending, stories: list[Story]) -> Stop:
    launcher_log = attempt / LAUNCHER_LOG
    if ending == Ending.INTERRUPTED:
        return Stop(Status.NOT_RUN, "interrupted", "the run was interrupted; the same command carries on")
    if ending == Ending.KILLED:
        reason = "the launch was killed: by the scheduler, a signal or the loss of its node"
        return Stop(Status.CRASH, "job killed", reason, log=launcher_log)
    if damaged := [story for story in stories if story.damaged]:
        return _crash(attempt, damaged, "damaged records", "left a record file that is cut short or damaged")
    if dead := [story for story in stories if _died(story)]:
        first = min(dead, key=lambda story: story.last["exit"]["at"])
        cause = describe_exit(first.last["exit"]["code"])
        return _crash(attempt, [first], cause, f"{cause} during {first.last['exit']['phase'] or 'start-up'}")

    errors = sorted((story for story in stories if "error" in story.last), key=lambda story: story.last["error"]["at"])
    silent = [story for story in stories if not (story.has_ended or "error" in story.last or "finish" in story.last)]
    error = errors[0].last["error"] if errors else None
    if error and not error["timeout"] and not (silent and _LOST_PEER.search(error["message"])):
        return _crash(attempt, errors[:1], "an error", f"raised {error['message'].splitlines()[0]}")
    if absent := [story for story in silent if not story.starts]:
        reason = f"{rank_phrase(story.rank for story in absent)} never started{last_words(launcher_log)}"
        return _launcher_crash(launcher_log, absent, "ranks never started", reason)
    if silent:
        reason = f"{_who(silent)} vanished without a word, as when a process is killed or a node is lost"
        return _launcher_crash(launcher_log, silent, "ranks vanished", reason)
    if any("halt" in story.last for story in stories):
        return _hang(launch, attempt, stories)
    unfinished = [story for story in stories if "finish" not in story.last]
    reason = f"the launcher stopped {_who(unfinished or stories)}{last_words(launcher_log)}"
    return _launcher_crash(launcher_log, unfinished, "stopped by the launcher", reason)


def after_wrong_data(stop: Stop, task: str, attempt: Path, stories: list[Story]) -> Stop:
    """Wrong data that a rank had seen in the task comes before whatever then stopped it."""
    first = next((story for story in stories if story.last.get("wrong", {}).get("task") == task), None)
    if not first:
        return stop
    wrong, then = first.last["wrong"], stop.reason.partition("; the same command")[0]
    reason = f"{_who([first])}: {wrong['reason']}; then {then}"
    return Stop(
        Status.FAIL, wrong["cause"], reason, details=stop.details, log=stop.log or log_file(attempt, first.rank)
    )


def describe_exit(code: int) -> str:
    if code >= 0:
        return f"exited with status {code}"
    return f"died of {signal.Signals(-code).name if -code in list(signal.Signals) else f'signal {-code}'}"


def _died(story: Story) -> bool:
    """By itself: a launcher ends the others with SIGTERM once one has gone."""
    if "exit" not in story.last or "error" in story.last:
        return False
    code = story.last["exit"]["code"]
    return code != -signal.SIGTERM and bool(code or "finish" not in story.last)


def _who(stories: Iterable[Story]) -> str:
    stories = list(stories)
    hosts = listing(list(dict.fromkeys(story.host for story in stories if story.host)))
    return rank_phrase(story.rank for story in stories) + (f" on {hosts}" if hosts else "")


def last_words(log: Path) -> str:
    lines = [line.strip() for line in log_tail(log).splitlines() if re.search(r"\w", line)]
    return f"; the launcher's log ends: {lines[-1][:300]}" if lines else ""


def _crash(attempt: Path, guilty: list[Story], cause: str, what: str) -> Stop:
    details = {story.rank: log_tail(log_file(attempt, story.rank)) for story in guilty}
    log = log_file(attempt, guilty[0].rank)
    return Stop(Status.CRASH, cause, f"{_who(guilty)} {what}", list(details), details, log)


def _launcher_crash(log: Path, guilty: list[Story], cause: str, reason: str) -> Stop:
    ranks = [story.rank for story in guilty]
    return Stop(Status.CRASH, cause, reason, ranks, dict.fromkeys(ranks[:1], log_tail(log)), log)


def _hang(launch: Launch, attempt: Path, stories: list[Story]) -> Stop:
    halted = [story for story in stories if "halt" in story.last]
    # Those that have left the task only wait for the next one.
    fewest = min(story.left for story in halted)
    stuck = [story for story in halted if story.left == fewest]

    def position(story: Story) -> tuple[int, int]:
        return story.entered, story.last["halt"]["step"]

    waiting = [story for story in halted if story.last["halt"]["waiting"]]
    phases = Counter(story.last["halt"]["phase"] for story in [story for story in waiting if story in stuck] or halted)
    operation = phases.most_common(1)[0][0] or "start-up"
    furthest = max(map(position, stuck))
    absent = [story for story in stuck if not story.last["halt"]["waiting"]]
    absent = absent or [story for story in stuck if position(story) < furthest]
    if absent and waiting:
        cause, what = "ranks did not arrive", f"{_who(absent)} did not arrive at {operation}"
    elif len(stuck) < len(stories) or absent:
        absent, cause, what = stuck, "ranks did not finish", f"{_who(stuck)} did not come out of {operation}"
    else:
        cause, what = "deadlock", f"all ranks arrived at {operation} and none left ({_who(stuck)})"
    stacks = {story.rank: story.last["halt"]["stack"] for story in halted}
    reason = f"no progress for {launch.effort.timeout_s:g} s: {what}"
    log = log_file(attempt, (absent or stuck)[0].rank)
    return Stop(Status.HANG, cause, reason, [story.rank for story in absent], stacks, log)


def wrong_world(launch: Launch, attempt: Path, stories: list[Story]) -> Stop | None:
    """The ranks are not the ones asked for, whatever they went on to do."""
    if reason := _wrong_ranks(launch, stories) or _wrong_hosts(launch, stories):
        return Stop(Status.FAIL, "wrong world", reason, log=attempt / LAUNCHER_LOG)
    return None


def _wrong_ranks(launch: Launch, stories: list[Story]) -> str:
    told = [(story.rank, *world) for story in stories for world in story.worlds]
    if sizes := {size for _, _, size in told} - {launch.ranks}:
        reason = f"asked for {counted(launch.ranks, 'rank')}, but the world has {listing(list(map(str, sizes)))}"
        if sizes == {1} and not launch.training:
            reason += (
                f": each process started alone. The launcher and the MPI library ({launch.stack.mpi_library}) "
                "do not speak the same protocol; use the mpiexec of that MPI, or srun with the right --mpi"
            )
        return reason
    if confused := {started for started, rank, _ in told if started != rank}:
        return f"the launcher and the library disagree on the number of {rank_phrase(confused)}"
    doubled = [story.rank for story in stories if story.starts > 1]
    return f"several processes started as {rank_phrase(doubled)}" if doubled else ""


def _wrong_hosts(launch: Launch, stories: list[Story]) -> str:
    hosts = Counter(story.host for story in stories)
    if "" in hosts or set(hosts.values()) == {launch.local_ranks}:
        return ""
    found = listing([f"{count} on {host}" for host, count in hosts.items()])
    wanted = f"{counted(launch.local_ranks, 'rank')} on each of {counted(launch.placement.nodes, 'node')}"
    return f"asked for {wanted}, but there were {found}"
