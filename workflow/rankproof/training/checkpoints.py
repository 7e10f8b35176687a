"""Checkpoints: tensors and plain values only, under a format version, so that every later release opens them."""

import io
import os
import pickle
from pathlib import Path
from typing import Any

import torch

from rankproof.model.common.errors import UsageError

FORMAT_VERSION = 1


def load_checkpoint(path: str | os.PathLike[str]) -> dict[str, Any]:
    """Its `model` is a state dict on the CPU, and its `epoch` the epochs that it took. No code in the file is run."""
    try:
        return decode(Path(path).read_bytes(), path)
    except OSError as error:
        raise UsageError(f"{path} cannot be read: {error.strerror}") from error


def decode(content: bytes, source: object) -> dict[str, Any]:
    try:
        state = torch.load(io.BytesIO(content), map_location="cpu", weights_only=True)
    except (pickle.UnpicklingError, RuntimeError, EOFError, ValueError, LookupError, OSError) as error:
        raise UsageError(f"{source} is damaged, or is not a rankproof checkpoint") from error
    if not isinstance(state, dict) or not isinstance(state.get("format_version"), int):
        raise UsageError(f"{source} is not a rankproof checkpoint")
    if state["format_version"] > FORMAT_VERSION:
        raise UsageError(
            f"{source} has checkpoint format {state['format_version']}, and this rankproof reads up to "
            f"{FORMAT_VERSION}; upgrade rankproof"
        )
    return state


def save_checkpoint(path: Path, state: dict[str, Any]) -> None:
    """Whenever the process or the machine dies, `path` holds the old checkpoint or the new one."""
    partial = path.with_name(f".{path.name}.partial")
    try:
        with partial.open("wb") as file:
            torch.save({"format_version": FORMAT_VERSION, **state}, file)
            file.flush()
            os.fsync(file.fileno())
        partial.replace(path)
    finally:
        partial.unlink(missing_ok=True)


class RunFiles:
    """The files of one run, all named after its `save_path`."""

    def __init__(self, save_path: str | os.PathLike[str]) -> None:
        path = Path(save_path).expanduser()
        self.final = path / "model.pth" if path.is_dir() or os.fspath(save_path).endswith(os.sep) else path
        self.best = self.tagged("best")
        self.resume = self.tagged("resume")  # there only while the run is unfinished
        self.metrics = self.final.with_name(f"{self.final.stem}-metrics.jsonl")

    def tagged(self, tag: object) -> Path:
        return self.final.with_stem(f"{self.final.stem}-{tag}")

    def of_rank(self, rank: int) -> Path:
        return self.tagged(f"rank-{rank}").with_suffix(".json")
