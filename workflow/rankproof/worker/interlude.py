"""What happens between two timed calls, as C calls: Python there would push the library out of the caches."""

import ctypes
from collections.abc import Sequence
from ctypes import addressof

from rankproof.native import abi
from rankproof.native.timer import NativeCall, native_call
from rankproof.worker.slot import PlainSlot

_MEMCMP = ctypes.CDLL(None).memcmp
_CLEAN = abi.CheckResult()  # nothing wrong, and no digest to keep


def _same(address: int, expected: int, size_bytes: int, owner: object) -> NativeCall:
    return native_call(_MEMCMP, address, expected, size_bytes, owner=owner)._replace(may_stop=True)


class Interlude:
    """It judges the slots, and stops if one needs a closer look. Otherwise it gives them the next iterations' data."""

    def __init__(self, slots: Sequence[PlainSlot], data: abi.Data, library: ctypes.CDLL) -> None:
        self._data = [abi.Data.from_buffer_copy(data) for _ in slots]
        verdict = abi.CheckResult()
        is_clean = _same(addressof(verdict), addressof(_CLEAN), ctypes.sizeof(verdict), verdict)
        judging: list[NativeCall] = []
        preparing: list[NativeCall] = []
        for slot, own in zip(slots, self._data, strict=True):
            for span, address in (*slot.output.spans(), *slot.kept_input.spans()):
                verify = native_call(
                    library.rp_check_verify, addressof(own), addressof(span), address, addressof(verdict)
                )
                judging += [verify, is_clean]
            for offset, pattern in slot.arena.guards():
                copy = ctypes.create_string_buffer(pattern, len(pattern))
                judging.append(_same(slot.memory.view + offset, addressof(copy), len(pattern), copy))
            preparing.append(native_call(library.rp_timer_add, addressof(own) + abi.Data.iteration.offset, len(slots)))
            for write, region in ((library.rp_check_poison, slot.output), (library.rp_check_fill, slot.input)):
                preparing += [native_call(write, addressof(own), addressof(span), at) for span, at in region.spans()]
        self.calls = judging + preparing

    def follow(self, last_iteration: int) -> None:
        """The slots now hold the iterations up to this one."""
        for iteration, own in enumerate(self._data, start=last_iteration + 1 - len(self._data)):
            own.iteration = iteration
