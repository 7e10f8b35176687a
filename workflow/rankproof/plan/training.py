"""A training job, and the trials of its sweep."""

import math
import random
from pathlib import Path
from typing import Annotated, Any, Generic, Self, TypeVar

from pydantic import AfterValidator, BeforeValidator, Discriminator, Field, GetPydanticSchema, Tag, model_validator

from rankproof.model.backends import BACKENDS
from rankproof.plan.fields import Item, Listed, Section, UserPath, choice
from rankproof.plan.job import Job
from rankproof.training import settings

# The backend of a job's launches, by the job's name for it: torch knows the host kernels as "rankproof".
LAUNCH_BACKENDS = {
    "host" if name == "rankproof" else name: name for name, spec in BACKENDS.items() if spec.world == "torch"
}
MAX_TRIALS = 1000

_RANDOM_TRIALS = 10
_LOGARITHMIC = "log_uniform_values"
_DISTRIBUTION = choice(
    "distribution", ("uniform", _LOGARITHMIC), {"int_uniform": "uniform", "log_uniform": _LOGARITHMIC}
)

Number = TypeVar("Number", bound=float)


class Range(Section, Generic[Number]):
    min: Number
    """The lowest value."""
    max: Number
    """The highest value."""
    distribution: Annotated[str, _DISTRIBUTION] = "uniform"
    """How values are drawn."""

    @model_validator(mode="after")
    def _spans(self) -> Self:
        if self.min > self.max:
            raise ValueError(f"min ({self.min}) is above max ({self.max})")
        if self.distribution == _LOGARITHMIC and not self.min:
            raise ValueError("a logarithmic range needs a min above 0")
        return self

    def at(self, fraction: float) -> float:
        whole = isinstance(self.min, int)
        low, high = self.min, self.max + whole
        value = low * (high / low) ** fraction if self.distribution == _LOGARITHMIC else low + (high - low) * fraction
        # Rounded, so that the trial's label gives its settings exactly.
        return min(max(int(value) if whole else float(f"{value:.4g}"), self.min), self.max)


def _unwrap(given: Any) -> Any:
    """`{value: 1}` and `{values: [1, 2]}`, as in a Weights & Biases sweep."""
    if isinstance(given, dict) and set(given) in ({"value"}, {"values"}):
        [given] = given.values()
    return given


def _present(path: Path) -> Path:
    if not path.exists():
        raise ValueError(f"{path} does not exist; a relative path starts from the config's folder")
    return path


def _kind(given: Any) -> str:
    """In brackets, so that the loader leaves it out of messages."""
    return "[range]" if isinstance(given, dict | Range) else "[list]"


def _swept(number: Any) -> GetPydanticSchema:
    """A list or a range of such numbers."""
    either = Annotated[Listed[number], Tag("[list]")] | Annotated[Range[number], Tag("[range]")]
    return GetPydanticSchema(lambda _, schema_of: schema_of(Fixed[Annotated[either, Discriminator(_kind)]]))  # type: ignore[misc]


Axis = list[float] | Range
Fixed = Annotated[Item, BeforeValidator(_unwrap)]
Options = Fixed[Listed[Item]]
Count = Annotated[int, Field(ge=1, le=10**7)]
Interval = Annotated[int, Field(ge=0)]
Amount = Annotated[float, Field(ge=0, le=10**6)]
Metric = Annotated[str, BeforeValidator(settings.metric_name)]


class TrainingJob(Job):
    backends: Listed[Annotated[str, choice("training backend", LAUNCH_BACKENDS, {"rankproof": "host"})]] = ["gloo"]
    """`host` is the `rankproof` process group."""
    data: Annotated[UserPath, AfterValidator(_present)] | None = None
    """A [graph](training.md#data); by default, a small generated one."""
    dim: Annotated[Axis, _swept(Annotated[int, Field(ge=1, le=settings.MAX_DIM)])] = [settings.DIM]
    """The length of a vector."""
    p_norm: Options[Annotated[int, Field(ge=1, le=2)]] = [settings.P_NORM]
    """The norm of the distance."""
    norm_flag: Options[bool] = [True]
    """Scale vectors to unit length when scoring."""
    margin: Annotated[Axis, _swept(Amount)] = [settings.MARGIN]
    """The hinge's margin."""
    regul_rate: Annotated[Axis, _swept(Amount)] = [0.0]
    """The weight of the vectors' mean square."""
    batch_size: Annotated[Axis, _swept(Count)] = [settings.BATCH_SIZE]
    """Triples per step, over all ranks."""
    neg_ent: Annotated[Axis, _swept(Annotated[int, Field(ge=1, le=settings.MAX_NEG_ENT)])] = [settings.NEG_ENT]
    """Negatives per triple; never a training triple."""
    sampling: Options[Annotated[str, choice("sampling", settings.SAMPLINGS)]] = ["uniform"]
    """`bernoulli` swaps the head more often in a one-to-many relation."""
    epochs: Annotated[Axis, _swept(Count)] = [settings.EPOCHS]
    """The most epochs."""
    lr: Annotated[Axis, _swept(Annotated[float, Field(gt=0, le=10**6)])] = [settings.LR]
    """The learning rate. It falls tenfold after a third, and after two thirds, of the epochs."""
    opt_method: Options[Annotated[str, choice("optimiser", settings.OPTIMISERS)]] = ["adam"]
    """`sgd` has momentum 0.9."""
    valid_interval: Annotated[Axis, _swept(Count)] = [settings.VALID_INTERVAL]
    """Epochs between validations; the last epoch is validated too."""
    use_early_stopping: Options[bool] = [True]
    """Stop once validations no longer gain."""
    patience: Annotated[Axis, _swept(Count)] = [settings.PATIENCE]
    """Validations in a row without a gain."""
    delta: Annotated[Axis, _swept(Amount)] = [0.0]
    """A gain must be more than this."""
    metric: Fixed[Metric] = settings.METRIC
    """Picks the best weights: `mr`, `mrr` or `hits@N`, optionally with `_type`."""
    log_interval: Fixed[Interval] = settings.LOG_INTERVAL
    """Epochs between log lines; 0 for none."""
    save_interval: Fixed[Interval] = settings.SAVE_INTERVAL
    """Epochs between checkpoints; 0 for none."""
    log_with: Listed[Annotated[str, choice("tracker", settings.TRACKERS)]] | None = None
    """Needs `pip install 'rankproof[tensorboard,wandb]'`."""
    floor: dict[Metric, Amount] = {}
    """What each named metric must reach on the test set; for `mr`, an upper limit."""
    trials: Annotated[int, Field(ge=1, le=MAX_TRIALS)] | None = None
    """How many points of a sweep to sample; 10 by default if there is a range."""

    def runs(self, seed: int) -> list[dict[str, Any]]:
        """The settings of each trial. The data is read here, so that a bad line stops the run before any launch."""
        if self.data:
            from rankproof.training.reading import read_graph

            read_graph(self.data)
        settings.tracker_names(self.log_with)
        fixed = {name: getattr(self, name) for name in ("metric", "log_interval", "save_interval", "log_with", "floor")}
        fixed["data"] = self.data and str(self.data)
        swept = self._varied()
        fixed |= {name: axis[0] for name, axis in self._axes().items() if name not in swept}
        labelled = {" ".join(f"{k}={v}" for k, v in trial.items()): trial for trial in self._trials(seed)}
        return [fixed | trial | {"trial": label} for label, trial in labelled.items()]

    def _axes(self) -> dict[str, Any]:
        own = {name: value for name, value in self if name not in Job.model_fields and name != "log_with"}
        return {name: value for name, value in own.items() if isinstance(value, list | Range)}

    def _varied(self) -> dict[str, Any]:
        return {name: axis for name, axis in self._axes().items() if isinstance(axis, Range) or len(axis) > 1}

    def _grid_size(self) -> int | None:
        axes = self._varied().values()
        return None if any(isinstance(axis, Range) for axis in axes) else math.prod(map(len, axes))

    def _trials(self, seed: int) -> list[dict[str, Any]]:
        # Of Random's methods, only `random` gives the same numbers in every Python release.
        axes, size, draw = self._varied(), self._grid_size(), random.Random(seed).random
        if size is None:
            return [
                {name: _pick(axis, draw()) for name, axis in axes.items()} for _ in range(self.trials or _RANDOM_TRIALS)
            ]
        points: set[int] = set()
        while len(points) < min(self.trials or size, size):
            points.add(int(draw() * size))
        return [_grid_point(axes, point) for point in sorted(points)]

    @model_validator(mode="after")
    def _can_be_met(self) -> Self:
        if not self.trials and (size := self._grid_size() or 0) > MAX_TRIALS:
            raise ValueError(f"the grid has {size:,} trials, and the limit is {MAX_TRIALS:,}; set trials to sample it")
        if self.trials and self.trials > 1 and not self._varied():
            raise ValueError("trials needs a setting to sweep: give one a list, or a range with min and max")
        for metric, limit in self.floor.items():
            if limit > 1 and not settings.lower_is_better(metric):
                raise ValueError(f"the floor for {metric} is {limit:g}, but that metric runs from 0 to 1")
        return self


def _pick(axis: list[Any] | Range, fraction: float) -> Any:
    return axis.at(fraction) if isinstance(axis, Range) else axis[int(fraction * len(axis))]


def _grid_point(axes: dict[str, list[Any]], number: int) -> dict[str, Any]:
    point = {}
    for name, values in axes.items():
        number, place = divmod(number, len(values))
        point[name] = values[place]
    return point
