"""What keeps a run in which nothing failed from being a PASS."""

from typing import NamedTuple


class Question(NamedTuple):
    text: str  # what was asked, and is not shown
    remedy: str  # what would decide it, as an order
