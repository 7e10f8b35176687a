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
        after: Step | None = None,
        emulated: str = "",
        input_undefined: bool = False,
    ) -> None:
        super().__init__(
            partial(channel.timer.run, [*calls, *channel.wait]),
            partial(channel.timer.run, [channel.barrier]),
            after=after,
            emulated=emulated,
            input_undefined=input_undefined,
        )
        self._channel, self._calls = channel, calls
        self._timed = [READ_CLOCK, channel.barrier, READ_CLOCK, *calls, *channel.wait, READ_CLOCK]

    def run_timed(self) -> Times:
        return self.time_each([])[0]

    def time_each(self, others: Sequence[Self]) -> list[Times]:
        series = [self, *others]
        readings = self._channel.timer.run([call for operation in series for call in operation._timed])
        for operation in series:
            if operation._after:
                operation._after()
        return [
            ((started - arrived) / 1e3, (ended - started) / 1e3)
            for arrived, started, ended in zip(readings[::3], readings[1::3], readings[2::3], strict=True)
        ]

    def followed_by(self, others: Sequence[Self]) -> Operation:
        batch = [self, *others]
        calls = [call for operation in batch for call in operation._calls]
        return NativeOperation(self._channel, calls, after=in_turn(operation._after for operation in batch))
