"""An operation of a C library, called and timed by the native timer."""

from collections.abc import Sequence
from functools import partial
from typing import NamedTuple, Self

from rankproof.backends.base import Operation, Step, Times, in_turn
from rankproof.native.timer import READ_CLOCK, NativeCall, Timer


class Channel(NamedTuple):
    """What the operations of one communicator share."""

    timer: Timer
    barrier: NativeCall
    wait: tuple[NativeCall, ...] = ()  # where a call only starts the work


class NativeOperation(Operation):
    timer = "native"

    def __init__(
        self,
        channel: Channel,
        calls: Sequence[NativeCall],
        *,
        completions: Sequence[NativeCall] = (),  # where each call only starts a request of its own
        copies: Sequence[NativeCall] = (),  # of an emulation: untimed, as `after` is, but with no return to Python
        after: Step | None = None,
        emulated: str = "",
        input_undefined: bool = False,
    ) -> None:
        super().__init__(
            partial(channel.timer.run, [*calls, *completions, *channel.wait, *copies]),
            partial(channel.timer.run, [channel.barrier]),
            after=after,
            emulated=emulated,
            input_undefined=input_undefined,
        )
        self._channel, self._calls, self._completions, self._copies = channel, calls, completions, copies
        whole = [*calls, *completions, *channel.wait]
        self._timed = [READ_CLOCK, channel.barrier, READ_CLOCK, *whole, READ_CLOCK, *copies]

    def run_timed(self) -> Times:
        return self.time_series(1, ())[0]

    def time_series(self, most: int, between: Sequence[NativeCall]) -> list[Times]:
        repeats = 0 if self._after else most - 1
        readings = self._channel.timer.run(self._timed + [*between, *self._timed] * repeats)
        if self._after:
            self._after()
        return [
            ((started - arrived) / 1e3, (ended - started) / 1e3)
            for arrived, started, ended in zip(readings[::3], readings[1::3], readings[2::3], strict=True)
        ]

    def followed_by(self, others: Sequence[Self]) -> Operation:
        batch = [self, *others]
        calls = [call for operation in batch for call in operation._calls]
        # All are in flight at once, and the last to start is completed first.
        completions = [call for operation in reversed(batch) for call in operation._completions]
        copies = [copy for operation in batch for copy in operation._copies]
        after = in_turn(operation._after for operation in batch) if self._after else None
        return NativeOperation(self._channel, calls, completions=completions, copies=copies, after=after)
