"""Where a run's metrics go: JSON Lines always, and other trackers if asked."""

import json
import math
import os
from collections.abc import Iterable, Sequence
from pathlib import Path
from typing import Any

from rankproof.model.stored.folder import write_text

Record = dict[str, float]  # `epoch`, and what was measured then


class Trackers:
    def __init__(self, path: Path, names: Sequence[str], wandb_logger: Any, config: dict[str, Any]) -> None:
        self._path = path
        self._wandb_logger = wandb_logger
        self._trackers = [_start(name, path.parent, config) for name in names]

    def rewind(self, history: Iterable[Record]) -> None:
        """Drop the lines that a killed run wrote after its last checkpoint."""
        write_text(self._path, "".join(map(_line, history)))

    def log(self, record: Record) -> None:
        with self._path.open("a", encoding="utf-8") as file:
            file.write(_line(record))
        for tracker in self._trackers:
            tracker.log(record, step=int(record["epoch"]))
        if self._wandb_logger is not None:
            self._wandb_logger.log(dict(record))

    def close(self) -> None:
        for tracker in self._trackers:
            tracker.finish()


def finite(value: float) -> float | None:
    """JSON has no NaN and no infinity."""
    return value if math.isfinite(value) else None


def _line(record: Record) -> str:
    return json.dumps({name: finite(value) for name, value in record.items()}) + "\n"


def _start(name: str, folder: Path, config: dict[str, Any]) -> Any:
    from accelerate.tracking import TensorBoardTracker, WandBTracker

    if name == "wandb":
        tracker = WandBTracker(os.environ.get("WANDB_PROJECT", "rankproof"), dir=folder, config=config)
    else:
        tracker = TensorBoardTracker("tensorboard", folder)
    tracker.start()
    return tracker
