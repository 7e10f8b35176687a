"""What a log says, in the same terms for every tool."""

import re
from collections.abc import Callable
from dataclasses import dataclass, field
from enum import StrEnum

from rankproof.analysis.importing.secrets import without_secrets
from rankproof.model.calls.collectives import COLLECTIVES
from rankproof.model.calls.dtypes import DTYPE_ALIASES
from rankproof.model.status import Status

NUMBER = r"\d{1,20}(?:\.\d+)?(?:e[+-]\d\d)?"
COUNT = r"\d{1,15}"

ISOLATED = "isolated"  # ranks meet at a barrier between two timed calls
BACK_TO_BACK = "back_to_back"

NO_ROW = "it printed no row"

_COLLECTIVES = {name.replace("_", ""): name for name in COLLECTIVES} | {"bcast": "broadcast"}


class Cause(StrEnum):
    """Why a tool's row did not pass."""

    WRONG_DATA = "wrong data"
    TOOL_FAILED = "failed by its tool"
    CUT_SHORT = "cut short"
    OUT_OF_TIME = "out of time"
    UNREADABLE = "unreadable output"
    WRONG_WORLD = "wrong world"


@dataclass
class Row:
    size: int | None  # as printed
    time_us: float | None = None
    status: Status = Status.UNCHECKED
    reason: str = ""
    cause: str = ""  # where the status does not tell it
    wrong: int | None = None
    blamed: tuple[int, ...] = ()
    dtype: str = ""
    op: str = ""
    root: int | None = None
    in_place: bool = False
    group: int | None = None  # where groups of ranks run at once, and each has a row of its own
    bandwidths: tuple[float, float] | None = None  # algorithm and bus, where the tool defines them as we do


@dataclass
class Table:
    """The rows of one collective on one number of ranks. What the log does not say is empty."""

    backend: str
    collective: str = ""
    algorithm: str = "auto"
    ranks: int | None = None
    sizes_per_rank: bool = False
    pacing: str = ""  # empty where the tool times in neither of our ways
    rows: list[Row] = field(default_factory=list)


@dataclass
class Run:
    """One start of a tool."""

    tool: str
    tables: list[Table]  # at least one; a run that breaks off does so in the last
    cut_short: str = ""  # how that shows
    failure: str = ""  # the tool's own closing word, where it is bad
    doubt: str = ""  # what the user should know, though it fails nothing
    world: int | None = None
    devices: dict[str, list[str]] = field(default_factory=dict)  # by host
    versions: dict[str, str] = field(default_factory=dict)
    # By place among the run's lines, what is left of each that was read. Any other that looks like data is `unread`.
    taken: dict[int, str] = field(default_factory=dict)
    unread: list[tuple[int, str]] = field(default_factory=list)  # each with its number in the file

    def add_row(self, row: Row, place: int, rest: str = "") -> None:
        """Add it to the last table, as read from the line at `place`, of which `rest` was not used."""
        self.tables[-1].rows.append(row)
        self.taken[place] = rest


@dataclass(frozen=True)
class Format:
    name: str
    openings: tuple[str, ...]  # patterns for lines that a run prints once, in this order; any of them may be absent
    read: Callable[[list[str]], Run]  # from a run's lines, without their prefix
    recurring: str = ""  # a pattern for a line that marks the format too, but comes many times in a run
    borrowed: tuple[str, ...] = ()  # openings of another format, which open nothing inside a run of this one
    shows_deaths: bool = True  # false for a file that no launcher or shell prints into


def collective_name(printed: str) -> str:
    """Our name for it; an operation that we lack keeps the tool's."""
    plain = re.sub(r"[^a-z0-9]", "", printed.lower())
    return _COLLECTIVES.get(plain, plain)


def algorithm_name(*differences: str) -> str:
    """From what sets a benchmark apart from others of its operation. It is part of the case id."""
    return " ".join(filter(None, differences)) or "auto"


def program_collective(program: str) -> str:
    """From a path such as build/all_reduce_perf or all_gather_test."""
    return collective_name(re.sub(r"_(perf|test)\w*$", "", program.rpartition("/")[2]))


def dtype_name(printed: str) -> str:
    name = printed.lower().removeprefix("mpi_")
    return DTYPE_ALIASES.get(name, name)


def first_match(pattern: str, lines: list[str]) -> re.Match[str] | None:
    return next(filter(None, map(re.compile(pattern).search, lines)), None)


def split_cells(columns: list[str], line: str) -> tuple[dict[str, str], str]:
    """The line's cells by column, and what follows the last."""
    cells = line.split(None, len(columns))
    return dict(zip(columns, cells, strict=False)), "".join(cells[len(columns) :])


def unreadable_row(size: int | None, line: str) -> Row:
    return Row(size, status=Status.CRASH, reason=f"its row is cut short or garbled: {quote(line)}")


def quote(line: str) -> str:
    return " ".join(without_secrets(line[:300]).split())
