"""How long the parts of a launch wait for each other. All of it grows with the rank count."""

from dataclasses import dataclass

_SHORTEST_BEAT_S = 0.5
_MOST_BEATS_PER_S = 2048  # of all ranks together: each is a read, a write and an fsync on a shared file system
_SHORTEST_START_UP_S, _STARTS_PER_S = 120.0, 32


@dataclass(frozen=True)
class Patience:
    ranks: int
    timeout_s: float

    @property
    def beat_s(self) -> float:
        """Between two looks of a monitor at its rank, and at the halt file."""
        return max(_SHORTEST_BEAT_S, self.ranks / _MOST_BEATS_PER_S)

    @property
    def start_up_s(self) -> float:
        """The least that ranks get to start, since a short timeout is meant for the cases."""
        return _SHORTEST_START_UP_S + self.ranks / _STARTS_PER_S

    @property
    def silence_s(self) -> float:
        """Without a sign of life from any rank, after which the launch has stalled."""
        return self.timeout_s + 2 * (self.beat_s - _SHORTEST_BEAT_S)

    @property
    def answer_s(self) -> float:
        """For all ranks to say where they are stuck."""
        return 4.0 + 2 * self.beat_s

    @property
    def library_timeout_s(self) -> float:
        """The supervisor explains a hang better than a library's own timeout does, so it gets there first."""
        return self.timeout_s + 10 * self.beat_s
