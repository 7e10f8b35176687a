"""The axes of a case, a row for each.

From its row come an axis's key in a suite, a hunt and `known_failures`, its column, its words in the report, how a hunt
draws it, and the steps by which a failure is made simpler. Its default is that of its field in `Case`.
"""

from collections.abc import Callable, Collection, Mapping
from dataclasses import dataclass, field
from typing import Any

from rankproof.model.backends import BackendSpec
from rankproof.model.calls.collectives import Collective
from rankproof.model.calls.elements import ELEMENTS, EVERY_OP
from rankproof.model.calls.shapes import DISPLACEMENTS, TYPES
from rankproof.model.calls.shares import PATTERNS
from rankproof.model.calls.topologies import TOPOLOGIES
from rankproof.model.case import COMMUNICATORS, EVERY_DATA_KIND, FORMS, PACINGS, THREAD_LEVELS, Case

_FLAG = (False, True)


@dataclass(frozen=True)
class Axis:
    name: str  # of its field and its column
    phrase: str  # the words for a value
    off: str = ""  # the words for False or ""
    is_always_told: bool = False  # otherwise its default goes without saying
    key: str = ""  # in a config
    values: tuple[Any, ...] = ()  # from the plainest on. One that is not listed comes last.
    blank: str = ""  # a config's word for ""
    # With this, the key takes a list of `values`. Any other key has a syntax of its own, in `Suite`.
    meaning: str = ""
    spellings: Mapping[str, str] = field(default_factory=dict)  # other names of its values
    applies: Callable[[Collective], bool] = lambda _: True  # elsewhere it stays at its default
    offered: Callable[[BackendSpec], Collection[Any]] | None = None  # where a backend may lack values
    lacks: str = "has no {}"  # said of such a backend
    is_per_launch: bool = False
    drawn: tuple[Any, ...] = ()  # by a hunt, if not all its `values`
    # How often a hunt leaves its first value. A fault seldom needs more than three, and each more hides it.
    chance: float = 0.0

    @property
    def default(self) -> Any:
        return getattr(Case, self.name, "")

    def word(self, value: Any) -> Any:
        """As a config has it."""
        return self.blank if value == "" else value

    def value(self, word: Any) -> Any:
        """As a case has it."""
        return "" if word == self.blank else word

    def offered_by(self, backend: BackendSpec) -> Collection[Any]:
        return self.offered(backend) if self.offered else self.values


def _has_data(collective: Collective) -> bool:
    return collective.name != "barrier"


def _only_moves(collective: Collective) -> bool:
    return _has_data(collective) and not collective.reduces


def _only_in_mpi(values: tuple[str, ...]) -> dict[str, Any]:
    return {
        "values": values,
        "offered": lambda backend: values if backend.is_mpi else values[:1],
        "lacks": "has no derived types, displacements or kinds of communicator",
    }


_ROWS = (
    Axis(
        "op",
        "{}",
        key="ops",
        values=EVERY_OP,
        applies=lambda collective: collective.reduces,
        offered=lambda backend: ("", *backend.ops),
    ),
    Axis("algorithm", "algorithm {}", key="algorithms", values=("auto",)),
    Axis(
        "dtype",
        "{}",
        is_always_told=True,
        key="dtypes",
        values=tuple(dict.fromkeys(["int32", "float32", "float64", *ELEMENTS])),
        applies=_has_data,
        offered=lambda backend: backend.dtypes,
    ),
    Axis("ranks", "{} ranks", key="ranks", is_per_launch=True),
    Axis("soc", "on {}", is_per_launch=True),
    Axis("mpi", "MPI {}", "embedded MPICH", blank="embedded", is_per_launch=True),
    Axis("environment", "environment {}", "no environment set", is_per_launch=True),
    Axis("buffers", "{} buffers", key="buffers", values=("registered", "ordinary"), chance=0.5),
    Axis("nodes", "{} nodes", key="nodes", is_per_launch=True),
    Axis("root", "root {}", key="roots", values=(0, 1), applies=lambda collective: collective.rooted),
    Axis(
        "in_place",
        "in place",
        "out of place",
        key="in_place",
        values=_FLAG,
        meaning="Input and output share a buffer.",
        applies=_has_data,
        chance=0.3,
    ),
    Axis("group", "subgroup {}", "no subgroup", key="groups", values=((),), chance=0.08),
    Axis("offset", "offset {}", key="offsets", values=(0, 1), applies=_has_data, chance=0.15),
    Axis(
        "strided",
        "strided",
        "contiguous",
        key="strided",
        values=_FLAG,
        meaning="Gives a torch backend tensors with a gap after each element.",
        applies=_has_data,
        offered=lambda backend: (False, backend.world == "torch"),
        lacks="takes contiguous buffers only",
        chance=0.25,
    ),
    Axis("shares", "shares {}", key="shares", values=tuple(PATTERNS), applies=lambda collective: collective.uneven),
    Axis(
        "data",
        "{} data",
        key="data",
        values=EVERY_DATA_KIND,
        meaning="`special` has subnormals, infinities, NaN and -0.",
        applies=_has_data,
        drawn=("exact", "special"),
        chance=0.3,
    ),
    Axis("pairing", "pairwise round {}"),
    Axis(
        "pacing",
        "{} pacing",
        key="pacing",
        values=PACINGS,
        meaning="One timed call after a barrier, or [a batch](timing.md#pacing). In a batch, non-blocking calls are "
        "completed in reverse order.",
        offered=lambda backend: PACINGS if backend.has_batches else PACINGS[:1],
        lacks="cannot make calls back to back: its ranks meet on the host within each",
        chance=0.15,
    ),
    Axis(
        "thread_level",
        "thread level {}",
        key="thread_level",
        values=THREAD_LEVELS,
        meaning="What the `mpi` backend starts MPI with.",
        is_per_launch=True,
    ),
    Axis(
        "form",
        "{}",
        key="forms",
        values=FORMS,
        meaning="`nonblocking` is `async_op` in torch. `persistent` is started again with new data; on `nccl-native` "
        "it is a CUDA graph.",
        spellings={
            "async": "nonblocking",
            "async_op": "nonblocking",
            "graph": "persistent",
            "cuda_graph": "persistent",
        },
        offered=lambda backend: backend.forms,
        lacks="has no {} calls",
        chance=0.5,
    ),
    Axis(
        "communicator",
        "{} communicator",
        key="communicators",
        meaning="The MPI communicator that the call is made on.",
        spellings={"MPI_COMM_WORLD": "world", "dup": "duplicate"},
        chance=0.25,
        **_only_in_mpi(COMMUNICATORS),
    ),
    Axis(
        "topology",
        "{} topology",
        key="topologies",
        values=TOPOLOGIES,
        meaning="Of a neighbourhood collective. The first three are Cartesian.",
        applies=lambda collective: collective.between_neighbors,
    ),
    Axis(
        "send_type",
        "send type {}",
        "predefined send type",
        key="send_types",
        blank="predefined",
        meaning="MPI derived datatypes, made of the dtype. A reduction takes one only with a user op.",
        applies=_has_data,
        chance=0.45,
        **_only_in_mpi(TYPES),
    ),
    Axis(
        "recv_type",
        "receive type {}",
        "predefined receive type",
        key="recv_types",
        blank="predefined",
        meaning="As `send_types`. Both sides always have the same signature.",
        applies=_only_moves,
        chance=0.45,
        **_only_in_mpi(TYPES),
    ),
    Axis(
        "mixed_types",
        "types that differ by rank",
        "the same types on all ranks",
        key="mixed_types",
        values=_FLAG,
        meaning="Odd ranks swap those two types.",
        applies=_only_moves,
        chance=0.25,
    ),
    Axis(
        "displacements",
        "displacements {}",
        key="displacements",
        meaning="Where the blocks of an MPI `_v` or `_w` collective lie.",
        applies=lambda collective: collective.uneven and not collective.reduces,
        chance=0.5,
        **_only_in_mpi(DISPLACEMENTS),
    ),
    Axis("judge_by", "judged by exit status only"),  # of a command's row
)
AXES = {axis.name: axis for axis in _ROWS}
LISTED_AXES = [axis for axis in _ROWS if axis.meaning]
CALL_AXES = [axis for axis in LISTED_AXES if not axis.is_per_launch]

# Each key of a suite that lists values for its cases, with the column of cases.csv that it decides.
AXIS_COLUMNS = {"backends": "backend", "collectives": "collective", "sizes": "bytes", "counts": "bytes"}
AXIS_COLUMNS |= {axis.key: axis.name for axis in _ROWS if axis.key}


def cell_of(value: Any) -> Any:
    """As the tables have it: a group, or counts, separated by spaces."""
    return " ".join(map(str, value)) if isinstance(value, list | tuple) else value
