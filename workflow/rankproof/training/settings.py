"""Defaults, and checks of what a user may ask for. Free of torch, since the planner shares them."""

import math
import re
from collections.abc import Iterable, Sequence
from importlib.util import find_spec
from numbers import Integral, Real
from typing import Any

from rankproof.model.common.errors import MissingToolError, UsageError

EPOCHS = 1000
LR = 0.01
VALID_INTERVAL = 10
LOG_INTERVAL = 10
SAVE_INTERVAL = 10
PATIENCE = 2
METRIC = "hits@10"
DIM = 50
P_NORM = 1
MARGIN = 2.0
BATCH_SIZE = 256
NEG_ENT = 4

MAX_DIM = 4096
MAX_NEG_ENT = 4096

OPTIMISERS = ("adam", "adagrad", "sgd")
SAMPLINGS = ("uniform", "bernoulli")
TRACKERS = ("tensorboard", "wandb")
METRICS = ("mr", "mrr", "hits@1", "hits@3", "hits@10")

_METRIC = re.compile(r"(mrr?|hits@[1-9][0-9]*)(_type)?")


class SettingError(UsageError, ValueError):
    """An argument that cannot be used."""


def metric_name(name: object) -> str:
    cleaned = str(name).strip().lower()
    if not _METRIC.fullmatch(cleaned):
        raise SettingError(f"unknown metric {name!r}; use mr, mrr or hits@N, with _type added for type constraints")
    return cleaned


def lower_is_better(metric: str) -> bool:
    return metric in ("mr", "mr_type")


def merit(metric: str, value: float) -> float:
    """The value, signed so that more is better."""
    return -value if lower_is_better(metric) else value


def one_of(setting: str, value: object, choices: Sequence[str]) -> str:
    cleaned = str(value).strip().lower()
    if cleaned not in choices:
        raise SettingError(f"{setting} is {value!r}; use one of {', '.join(choices)}")
    return cleaned


def whole(setting: str, value: Any, least: int = 1) -> int:
    if not isinstance(value, Integral) or int(value) < least:
        raise SettingError(f"{setting} is {value!r}; use a whole number of {least} or more")
    return int(value)


def not_negative(setting: str, value: Any) -> float:
    if not isinstance(value, Real) or not 0 <= float(value) < math.inf:
        raise SettingError(f"{setting} is {value!r}; use a number of 0 or more")
    return float(value)


def tracker_names(log_with: str | Iterable[str] | None) -> list[str]:
    """Accelerate passes over a tracker that is not installed; a run that would log nowhere is refused instead."""
    given = [log_with] if isinstance(log_with, str) else log_with or ()
    names = [one_of("log_with", name, TRACKERS) for name in given]
    for name in names:
        if find_spec(name) is None:
            raise MissingToolError(f"log_with={name!r} needs its package: pip install 'rankproof[{name}]'")
    return names


def get_trainer_hpo_config() -> dict[str, dict[str, Any]]:
    """A search space over `Trainer`'s arguments, as the `parameters` of a Weights & Biases sweep."""
    return {
        "epochs": {"value": 10000},
        "lr": {"distribution": "uniform", "min": 1e-5, "max": 1.0},
        "opt_method": {"values": list(OPTIMISERS)},
        "valid_interval": {"value": 100},
        "log_interval": {"value": 100},
        "use_early_stopping": {"value": True},
        "metric": {"value": METRIC},
        "patience": {"value": PATIENCE},
        "delta": {"value": 0.0001},
    }
