"""The programs that a reproducer prints: the very ones that a hunt's ranks run, with more rounds."""

from rankproof.model.case import Case
from rankproof.programs.of_cases import brief_program, rounds_needed
from rankproof.programs.program import Program
from rankproof.programs.recipes import recipe_of

_MOST_ROUNDS, _BYTES_IN_ALL = 50, 256 * 1024**2  # beyond those that the ranks made


def programs_of(case: Case, seed: int, asked_rounds: int | None) -> list[Program]:
    """One for each rank of the case's group. They reach all data of the ranks' ordinary calls."""
    rounds = min(_MOST_ROUNDS, _BYTES_IN_ALL // max(1, case.bytes * case.ranks))
    rounds = max(rounds, rounds_needed(case, recipe_of(case), asked_rounds))
    return [brief_program(case, rank, seed, rounds) for rank in range(case.group_size)]
