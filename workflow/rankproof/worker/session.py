"""A rank's communicators, and running one case on them."""

from pathlib import Path
from typing import NamedTuple

from rankproof.backends.base import Backend, Binding, Communicator, World
from rankproof.model.case import Case
from rankproof.model.launch import Launch
from rankproof.model.layout import NO_PEER, layout_of
from rankproof.model.machine import available_memory
from rankproof.model.records import Record
from rankproof.model.status import Status
from rankproof.model.units import format_size
from rankproof.native.checker import Checker
from rankproof.native.kernels import KernelMemoryError, UnsupportedError
from rankproof.worker import memory
from rankproof.worker.arena import Arena
from rankproof.worker.faults import sabotage
from rankproof.worker.node import Node
from rankproof.worker.progress import Progress
from rankproof.worker.timing import time_case
from rankproof.worker.trial import Trial
from rankproof.worker.watched import WatchedOperation

_ALWAYS_FITS = 1024**2


class _Group(NamedTuple):
    world: World
    communicator: Communicator
    memory: memory.Reading  # what making the communicator took


class Session:
    def __init__(self, launch: Launch, backend: Backend, node: Node, progress: Progress) -> None:
        self._launch, self._backend, self._node, self._progress = launch, backend, node, progress
        self._checker = Checker(Path(launch.libraries["check"]))
        self._startup = memory.read_memory(backend)
        self._groups: dict[tuple[int, ...], _Group | None] = {}
        self._whole = self._group(tuple(range(launch.ranks)))

    def describe(self) -> dict[str, str]:
        assert self._whole
        return self._backend.describe() | self._whole.communicator.describe()

    def close(self) -> None:
        for group in filter(None, reversed(self._groups.values())):
            group.communicator.close()

    def _group(self, members: tuple[int, ...]) -> _Group | None:
        if members not in self._groups:
            world = self._backend.context.world
            before = memory.read_memory(self._backend)
            subworld = world if len(members) == world.size else world.subgroup(members)
            self._progress.waiting("making a communicator")
            communicator = self._backend.connect(members, subworld)
            cost = memory.added(before, memory.read_memory(self._backend))
            self._groups[members] = _Group(subworld, communicator, cost) if subworld and communicator else None
        return self._groups[members]

    def run(self, case: Case) -> Record:
        """This rank's `leave` record."""
        group = self._group(case.members)
        if group is None:
            return {"outside": True}
        if reason := self._backend.unsupported(case):
            return {"status": Status.SKIP, "reason": reason}
        layout = layout_of(case, group.world.rank)
        arena = Arena(case, layout, group.world)
        if reason := self._lack_of_room(case, arena.size_bytes, group.world):
            return {"status": Status.SKIP, "reason": reason}
        before = memory.read_memory(self._backend)
        self._progress.waiting("allocation")
        try:
            room = group.communicator.allocate(case, arena.size_bytes)
        except (KernelMemoryError, UnsupportedError) as error:
            return {"status": Status.SKIP, "reason": str(error)}
        binding = Binding(case, layout, room, arena.send_offset, arena.recv_offset)
        record = self._try(binding, arena, group, before)
        self._progress.waiting("freeing")
        room.release()
        return record

    def _lack_of_room(self, case: Case, size_bytes: int, world: World) -> str:
        if size_bytes < _ALWAYS_FITS:
            return ""
        ranks = world.exchange((self._node.name, available_memory(), self._backend.device_memory()))
        for host, available, device in ranks:
            neighbours = sum(other == host for other, _, _ in ranks)
            needs = [("memory", int(size_bytes * self._backend.host_copies(case)) * neighbours, available)]
            for what, needed, free in needs + ([("device memory", size_bytes, device[1])] if device else []):
                if needed > free:
                    return (
                        f"needs {format_size(needed)} ({needed} bytes) of {what} on {host}, "
                        f"and {format_size(free)} ({free} bytes) is available"
                    )
        return ""

    def _try(self, binding: Binding, arena: Arena, group: _Group, before: memory.Reading) -> Record:
        case, launch, world = binding.case, self._launch, group.world
        bound = group.communicator.bind(binding)
        operation = sabotage(
            WatchedOperation(bound, case.collective, self._progress), launch.inject, binding, world.rank, self._progress
        )
        trial = Trial(binding, arena, operation, world, self._checker, launch.seed, self._node.threads)
        trial.input_undefined = bound.input_undefined
        if reason := trial.blind_spot():
            return {"status": Status.SKIP, "reason": reason}
        trial.prepare()
        allocated = memory.read_memory(self._backend)
        try:
            readings = [memory.read_memory(self._backend) for _ in trial.check_in_stages(launch.effort)]
        except UnsupportedError as error:
            if trial.iterations:
                raise
            return {"status": Status.SKIP, "reason": str(error)}
        times = {}
        if not self._backend.context.spec.simulated:
            times = time_case(trial, operation, world, launch.effort.timing_s if self._node.threads else 0.0)
        phases = {
            "startup": self._startup,
            "communicator": group.memory,
            "allocation": memory.added(before, allocated),
            "first_call": memory.added(allocated, readings[0]),
            "growth": memory.added(readings[0], readings[-1]),
        }
        record = trial.record() | times | memory.phase_columns(phases)
        record |= {"payload_bytes": arena.payload_bytes, "timer": bound.timer, "emulated": bound.emulated}
        if binding.layout.recv_from != NO_PEER:
            record["peer"] = case.members[binding.layout.recv_from]
        if record["status"] == Status.PASS:
            if excess := memory.over_budget(readings[-1], arena.payload_bytes, launch.effort.memory_budget):
                record |= {"status": Status.FAIL, "reason": excess, "cause": "over the memory budget"}
            elif leak := memory.leak(readings):
                record["reason"] = leak
        return record
