"""A module a tool, each with its `FORMAT`. A new module is found without being listed."""

import importlib
import pkgutil

from rankproof.analysis.importing.printed import Format

FORMATS: list[Format] = [
    importlib.import_module(f"{__name__}.{module.name}").FORMAT for module in pkgutil.iter_modules(__path__)
]
