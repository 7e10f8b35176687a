"""How a case splits its array between ranks, and who talks to whom."""

from collections.abc import Callable
from itertools import accumulate, pairwise
from random import Random

from rankproof.model.case import Case
from rankproof.model.collectives import COLLECTIVES


def _random_weights(ranks: int) -> list[int]:
    # Not from the run's seed: a case id must mean the same counts in every run.
    generator = Random(ranks)
    return [1 + int(generator.random() * 1000) for _ in range(ranks)]


PATTERNS: dict[str, Callable[[int], list[int]]] = {
    "ramp": lambda ranks: list(range(1, ranks + 1)),
    "heavy": lambda ranks: [1] * (ranks - 1) + [9 * ranks],
    "random": _random_weights,
    "some_empty": lambda ranks: [(ranks - rank) % 2 * (rank + 1) for rank in range(ranks)],
}


def shard_counts(case: Case) -> tuple[int, ...]:
    """Elements in each rank's shard; they add up to the case's count."""
    ranks = case.group_size
    if not COLLECTIVES[case.collective].uneven:
        return (case.count // ranks,) * ranks
    if isinstance(case.shares, tuple):
        return case.shares
    weights = list(accumulate(PATTERNS[case.shares](ranks), initial=0))
    return tuple(end - start for start, end in pairwise(case.count * weight // weights[-1] for weight in weights))


def pairing_rounds(ranks: int) -> int:
    """Rounds in which every pair meets once: N-1, or N where an odd count leaves one rank idle."""
    return ranks - 1 + ranks % 2


def partner(rank: int, ranks: int, pairing: int) -> int:
    """A rank's opponent in one round of a round-robin tournament; an idle rank meets itself."""
    circle = pairing_rounds(ranks)
    if rank == circle:
        return pairing
    other = (2 * pairing - rank) % circle
    return circle if other == rank and circle < ranks else other
