"""A rank's communicators, and running one case on them."""

from collections.abc import Callable
from functools import partial
from pathlib import Path
from typing import NamedTuple

from rankproof.backends.base import Backend, Binding, Communicator, World
from rankproof.model.case import Case
from rankproof.model.launch import Launch
from rankproof.model.layout import NO_PEER, layout_of
from rankproof.model.records import Record
from rankproof.model.status import Status
from rankproof.native.checker import Checker, make_data
from rankproof.native.kernels import KernelMemoryError, UnsupportedError
from rankproof.worker.arena import Arena
from rankproof.worker.faults import sabotage
from rankproof.worker.memory import LARGE_BYTES, Account, Gauge, Reading, added
from rankproof.worker.memory_limits import why_too_large
from rankproof.worker.node import Node
from rankproof.worker.progress import Progress
from rankproof.worker.timing import time_case
from rankproof.worker.trial import Examiner, Trial
from rankproof.worker.watched import WatchedOperation


class _Group(NamedTuple):
    world: World
    communicator: Communicator
    memory: Reading  # what making the communicator took


def _skip(reason: object) -> Record:
    return {"status": Status.SKIP, "reason": str(reason)}


class Session:
    def __init__(
        self, launch: Launch, backend: Backend, node: Node, progress: Progress, alarm: Callable[[str, Record], None]
    ) -> None:
        self._launch, self._backend, self._node, self._progress = launch, backend, node, progress
        checker = Checker(Path(launch.libraries["check"]))
        beat = partial(progress.working, "checking")
        self._examiner = Examiner(checker, launch.seed, max(1, node.threads), beat, alarm)
        self._gauge = Gauge(backend)
        self._startup = self._gauge.read()
        self._groups: dict[tuple[int, ...], _Group | None] = {}
        self._whole = self._group(tuple(range(launch.ranks)))

    @property
    def shares_device(self) -> bool:
        return bool(self._whole and self._whole.communicator.shares_device)

    def describe(self) -> dict[str, str]:
        assert self._whole
        return self._backend.describe() | self._whole.communicator.describe()

    def close(self) -> None:
        for group in filter(None, reversed(self._groups.values())):
            group.communicator.close()

    def _group(self, members: tuple[int, ...]) -> _Group | None:
        if members not in self._groups:
            world = self._backend.context.world
            subworld = world if len(members) == world.size else world.subgroup(members)
            before = self._gauge.read()
            self._progress.waiting("making a communicator")
            communicator = self._backend.connect(members, subworld)
            cost = added(before, self._gauge.read())
            self._groups[members] = _Group(subworld, communicator, cost) if subworld and communicator else None
        return self._groups[members]

    def run(self, case: Case) -> Record:
        """This rank's `leave` record."""
        group = self._group(case.members)
        if group is None:
            return {"outside": True}
        layout = layout_of(case, group.world.rank)
        arena = Arena(case, layout, group.world.rank)
        if reason := self._why_not(case, arena.size_bytes, group.world):
            return _skip(reason)
        account = Account(self._gauge, arena.size_bytes)
        self._progress.waiting("allocation")
        try:
            room = group.communicator.allocate(case, arena.size_bytes)
        except (KernelMemoryError, UnsupportedError) as error:
            return _skip(error)
        record = self._try(Binding(case, layout, room, arena.send_offset, arena.recv_offset), arena, group, account)
        self._progress.waiting("freeing")
        room.release()
        return record

    def _why_not(self, case: Case, size_bytes: int, world: World) -> str | None:
        if reason := self._backend.unsupported(case):
            return reason
        if not self._examiner.checker.sees_dropped_rank(make_data(case.dtype, case.op, world.size)):
            return f"on {world.size} ranks every {case.dtype} avg that does not overflow is 0, so it proves nothing"
        if size_bytes >= LARGE_BYTES:
            return why_too_large(case, size_bytes, self._backend, world, self._node.name)
        return None

    def _try(self, binding: Binding, arena: Arena, group: _Group, account: Account) -> Record:
        case, effort, world = binding.case, self._launch.effort, group.world
        bound = group.communicator.bind(binding)
        watched = WatchedOperation(bound, case.collective, self._progress)
        operation = sabotage(watched, self._launch.inject, binding, world.rank, self._progress)
        trial = Trial(binding, arena, operation, world, self._examiner)
        trial.prepare()  # a page takes memory only once it is written
        account.read()
        try:
            for _ in trial.check_in_stages(effort, lambda: bool(account.leak())):
                account.read()
        except UnsupportedError as error:
            if trial.iterations:
                raise
            return _skip(error)
        record: Record = {"payload_bytes": arena.payload_bytes, "timer": bound.timer, "emulated": bound.emulated}
        if not self._backend.context.spec.simulated:
            record |= time_case(trial, operation, world, effort.timing_s if self._node.threads else 0.0)
        if binding.layout.recv_from != NO_PEER:
            record["peer"] = case.members[binding.layout.recv_from]
        record |= trial.record() | account.columns(self._startup, group.memory)
        buffers = {"host": 0 if binding.memory.checker else arena.payload_bytes, "device": arena.payload_bytes}
        return _with_memory_findings(record, account.over_budget(buffers, effort.memory_budget), account.leak())


def _with_memory_findings(record: Record, excess: str, leak: str) -> Record:
    if reasons := [reason for reason in (record.get("reason"), excess, leak) if reason]:
        record["reason"] = "; ".join(reasons)
    if excess and record["status"] == Status.PASS:
        record |= {"status": Status.FAIL, "cause": "over the memory budget"}
    return record
