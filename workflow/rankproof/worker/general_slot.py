"""The buffers of one call that is not plain: every byte of them is compared with what it must be."""

import time
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from rankproof.backends.base import ALIGNMENT, Binding, Operation, host_array
from rankproof.model.backends import BACKENDS
from rankproof.model.buffers import Block, Buffers, mpi_buffers, packed_buffers
from rankproof.model.case import Case
from rankproof.model.elements import ELEMENTS, Kind
from rankproof.model.layout import Layout
from rankproof.model.records import Record
from rankproof.model.shapes import MOST_OVERHANG, MOST_SPREAD
from rankproof.model.topologies import MOST_NEIGHBOURS
from rankproof.native import abi
from rankproof.worker.arena import GUARD_BYTES, Arena, aligned, gaps_changed
from rankproof.worker.general_values import GeneralValues
from rankproof.worker.region import Finding
from rankproof.worker.slot import Damage, Slot

_MOST_WASTE = 16  # places per block, for a gap before it and for its overhang
_NO_ROUNDING = Finding(0, None, 0, 0, 0.0)


class GeneralArena(NamedTuple):
    """Where the two buffers lie in a rank's memory. Distances are in bytes."""

    buffers: Buffers
    start: int
    send_offset: int
    recv_offset: int
    end: int
    size_bytes: int  # the room that it needs, which is the same on all ranks
    payload_bytes: int


def general_arena(case: Case, layout: Layout, rank: int, start: int = 0, skew: int = 0) -> GeneralArena:
    if not BACKENDS[case.backend].is_mpi:
        plain, buffers = Arena(case, layout, rank, start, skew), packed_buffers(layout, rank, case.group_size)
        end = start + plain.size_bytes + skew * case.itemsize
        offsets = plain.send_offset, plain.recv_offset
        return GeneralArena(buffers, start, *offsets, end, plain.size_bytes, plain.payload_bytes)
    buffers, itemsize = mpi_buffers(case, rank), case.itemsize
    lead = GUARD_BYTES + aligned(MOST_OVERHANG * itemsize) + case.offset * itemsize
    send_bytes, recv_bytes = (_span(blocks) * itemsize for blocks in (buffers.inputs, buffers.recv))
    if buffers.inputs_in_recv:
        send_offset = recv_offset = start + lead
        send_bytes, recv_bytes = 0, max(send_bytes, recv_bytes)
    else:
        send_offset = start + lead
        recv_offset = aligned(send_offset + send_bytes + GUARD_BYTES) + lead + skew * itemsize
    places = case.count * (MOST_NEIGHBOURS if case.topology else 1) * (MOST_SPREAD if case.is_spread else 1)
    places += max(case.group_size, MOST_NEIGHBOURS) * _MOST_WASTE
    size_bytes = 2 * aligned(lead + places * itemsize + GUARD_BYTES + ALIGNMENT)
    end = recv_offset + recv_bytes + GUARD_BYTES
    return GeneralArena(buffers, start, send_offset, recv_offset, end, size_bytes, send_bytes + recv_bytes)


def _span(blocks: Sequence[Block]) -> int:
    return max((block.end for block in blocks), default=0)


class GeneralSlot(Slot):
    def __init__(self, binding: Binding, arena: GeneralArena, operation: Operation, rank: int, condition: str) -> None:
        super().__init__(binding, operation, condition)
        self._case, self._arena, self._rank = binding.case, arena, rank
        self._values = GeneralValues(binding.case)
        self._actual = host_array(binding.memory.view + arena.start, arena.end - arena.start)
        self._expected = np.empty_like(self._actual)
        self._send, self._recv = arena.send_offset - arena.start, arena.recv_offset - arena.start
        self._inputs = [block for block in arena.buffers.inputs if block.length]
        self._outputs = [block for block in arena.buffers.outputs if block.length]

    def _elements(self, image: np.ndarray, base: int, block: Block, view: np.dtype | None = None) -> np.ndarray:
        """The block's elements where they lie in the memory or in our copy of it, with a row for each instance."""
        shape, itemsize = block.shape, self._case.itemsize
        offset, strides = base + (block.at + shape.start) * itemsize, (shape.extent * itemsize, shape.stride * itemsize)
        return np.ndarray((block.instances, shape.size), view or self._values.type, image, offset, strides)

    def _bytes(self, image: np.ndarray, base: int, block: Block) -> np.ndarray:
        return self._elements(image, base, block, np.dtype((np.uint8, self._case.itemsize)))

    def _of(self, data: abi.Data, block: Block) -> np.ndarray:
        values = self._values.of(data.seed, data.iteration, block.sources, block.first, block.length)
        return values.reshape(-1, block.shape.size)

    def prepare(self, data: abi.Data) -> None:
        """The gaps differ by rank and by buffer."""
        actual, expected = self._actual, self._expected
        divide = max(0, self._recv - GUARD_BYTES)
        expected[:divide], expected[divide:] = 0x81 + self._rank % 0x3E, 0xC1 + self._rank % 0x3E
        started = time.perf_counter()
        inputs = [self._of(data, block) for block in self._inputs]
        for block, values in zip(self._inputs, inputs, strict=True):
            self._elements(expected, self._send, block)[...] = values
        self.filling_s = time.perf_counter() - started
        for block in self._outputs:
            self._elements(expected, self._recv, block)[...] = self._of(data, block)
        actual[:] = expected
        for block in self._outputs:
            output = self._bytes(actual, self._recv, block)
            np.invert(output, out=output)
        if self._case.in_place:
            for block, values in zip(self._inputs, inputs, strict=True):
                self._elements(actual, self._send, block)[...] = values

    def judge(self, data: abi.Data) -> tuple[Finding, Damage]:
        failures: dict[str, Record] = {}
        if (self._actual != self._expected).any():
            self._accept_padding_of_inputs()
            wrong_blocks = list(filter(None, map(self._wrong_elements, self._outputs)))
            if wrong_blocks:
                failures["output"] = wrong_blocks[0] | {"wrong": sum(block["wrong"] for block in wrong_blocks)}
            failures |= self._stray_writes()
        if stray := self.memory.stray_elements():
            failures["guards"] = {"cause": "out-of-bounds write", "reason": gaps_changed(stray)}
        return _NO_ROUNDING, {place: failure.copy for place, failure in failures.items()}

    def _accept_padding_of_inputs(self) -> None:
        """MPI_Bcast may write the root's values back to it, and what padding then holds is not defined."""
        for block in self._inputs if ELEMENTS[self._case.dtype].has_padding and not self._case.in_place else ():
            actual, expected = (self._elements(image, self._send, block) for image in (self._actual, self._expected))
            found, wanted = (self._bytes(image, self._send, block) for image in (self._actual, self._expected))
            are_equal = self._are_equal(actual, expected)
            wanted[are_equal] = found[are_equal]

    def _wrong_elements(self, block: Block) -> Record | None:
        """Afterwards the block counts as expected, so that only other changes remain."""
        actual, expected = (self._elements(image, self._recv, block) for image in (self._actual, self._expected))
        found, wanted = (self._bytes(image, self._recv, block) for image in (self._actual, self._expected))
        is_wrong = (found != wanted).any(axis=-1) & ~self._are_equal(actual, expected)
        if not is_wrong.any():
            wanted[...] = found
            return None
        first = int(is_wrong.argmax())
        place = np.unravel_index(first, is_wrong.shape)
        got, want, wrong = str(actual[place]), str(expected[place]), int(is_wrong.sum())
        cause = "never written" if (found[place] == ~wanted[place]).all() else "wrong values"
        wanted[...] = found
        reason = f"{wrong} wrong, the first at index {first}: {got} where {want} belongs"
        facts: Record = {"cause": cause, "wrong": wrong, "first_bad_index": first, "expected": want, "actual": got}
        if not self._case.op:
            facts["shard"] = self._case.members[block.sources[0]]
            reason += f", in the data from rank {facts['shard']}"
        return facts | {"reason": reason}

    def _are_equal(self, actual: np.ndarray, expected: np.ndarray) -> np.ndarray:
        """Where different bytes may still be right: in padding, and in a reduction's zeros and NaNs."""
        element, op = ELEMENTS[self._case.dtype], self._case.op
        if not (op or element.has_padding):
            return np.zeros(actual.shape, bool)
        with np.errstate(invalid="ignore"):
            are_equal: np.ndarray = actual == expected
            if element.kind != Kind.FLOAT:
                return are_equal
            if not op:
                are_equal &= np.signbit(actual) == np.signbit(expected)
            is_nan, stayed_nan = np.isnan(expected), np.isnan(actual)
        if op in ("min", "max") and (is_nan & ~stayed_nan).any():
            self.note = f"the library's {op} can leave out a NaN among its inputs; no standard forbids that"
            stayed_nan = is_nan
        either: np.ndarray = are_equal | (is_nan & stayed_nan)
        return either

    def _stray_writes(self) -> dict[str, Record]:
        """Changes anywhere but in the outputs."""
        changed, undefined_from = self._actual != self._expected, self._arena.buffers.undefined_from
        itemsize, failures = self._case.itemsize, {}
        if undefined_from is not None:
            changed[self._recv + undefined_from * itemsize : -GUARD_BYTES] = False
        if not changed.any():
            return {}
        is_input = np.zeros(len(changed), bool)
        for block in self._inputs:
            self._bytes(is_input, self._send, block)[...] = 1
        if (count := (changed & is_input).sum()) and not self.operation.input_undefined:
            failures["input"] = {"cause": "input changed", "reason": f"its input was changed in {count} bytes"}
        if (stray := np.flatnonzero(changed & ~is_input)).size:
            is_in_send = self._send < self._recv and stray[0] < self._recv - GUARD_BYTES - MOST_OVERHANG * itemsize
            name, base = ("send", self._send) if is_in_send else ("receive", self._recv)
            where = f"the first at byte {stray[0] - base} of the {name} buffer"
            reason = f"{stray.size} bytes outside the elements were changed, {where}"
            failures["guards"] = {"cause": "out-of-bounds write", "reason": reason}
        return failures
