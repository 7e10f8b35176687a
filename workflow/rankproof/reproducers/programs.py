"""The programs that a reproducer prints: the very ones that a hunt's ranks run, with more rounds."""

from rankproof.model.case import Case
from rankproof.programs.of_cases import brief_program
from rankproof.programs.program import Program

_MOST_ROUNDS, _FEWEST_ROUNDS, _BYTES_IN_ALL = 50, 4, 256 * 1024**2


def programs_of(case: Case, seed: int) -> list[Program]:
    """One for each rank of the case's group."""
    rounds = max(_FEWEST_ROUNDS, min(_MOST_ROUNDS, _BYTES_IN_ALL // max(1, case.bytes * case.ranks)))
    return [brief_program(case, rank, seed, rounds) for rank in range(case.group_size)]
