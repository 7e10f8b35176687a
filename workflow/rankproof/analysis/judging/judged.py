"""What the verdict asks of each kind of study."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass

from rankproof.analysis.judging.questions import Question
from rankproof.analysis.results import Results
from rankproof.model.kinds import modules


@dataclass(frozen=True)
class Judged:
    tally: str
    has_checked: bool  # anything at all
    stacks: Sequence[Mapping[str, object]]  # the `mpi` and the `environment` of each that it ran on
    failures: Sequence[str] = ()
    questions: Sequence[Question] = ()
    known: int = 0  # failures that the config accepts


def judge_studies(results: Results) -> list[Judged]:
    return [judged for module in modules("judging").values() if (judged := module.judge(results))]
