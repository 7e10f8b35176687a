"""Knowledge-graph training on any number of ranks. Names load on first use, so that reading a graph needs no torch."""

from importlib import import_module
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from rankproof.training.checkpoints import load_checkpoint
    from rankproof.training.graph import Graph, generate_graph
    from rankproof.training.reading import read_graph
    from rankproof.training.sampling import TripleLoader
    from rankproof.training.settings import get_trainer_hpo_config
    from rankproof.training.tester import Tester
    from rankproof.training.trainer import Trainer
    from rankproof.training.transe import MarginLoss, TransE

__all__ = [
    "Graph",
    "MarginLoss",
    "Tester",
    "Trainer",
    "TransE",
    "TripleLoader",
    "generate_graph",
    "get_trainer_hpo_config",
    "load_checkpoint",
    "read_graph",
]

_MODULES = {
    "Graph": "graph",
    "MarginLoss": "transe",
    "Tester": "tester",
    "Trainer": "trainer",
    "TransE": "transe",
    "TripleLoader": "sampling",
    "generate_graph": "graph",
    "get_trainer_hpo_config": "settings",
    "load_checkpoint": "checkpoints",
    "read_graph": "reading",
}


def __getattr__(name: str) -> Any:
    if name not in _MODULES:
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
    return getattr(import_module(f"{__name__}.{_MODULES[name]}"), name)


def __dir__() -> list[str]:
    return __all__
