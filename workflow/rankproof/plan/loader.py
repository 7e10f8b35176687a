"""Reading a config file, and saying what is wrong with it."""

from pathlib import Path
from typing import Any

from pydantic import ValidationError
from pydantic_core import ErrorDetails
from ruamel.yaml import YAML
from ruamel.yaml.constructor import SafeConstructor
from ruamel.yaml.error import MarkedYAMLError, YAMLError

from rankproof.model.errors import UsageError
from rankproof.model.paths import CONFIGS
from rankproof.plan.config import Config

DEFAULT_CONFIG = CONFIGS / "config.yaml"
MAX_CONFIG_BYTES = 1024**2


class _TextConstructor(SafeConstructor):
    """Leaves scalars as typed, so that a suite named 1.10 or a variable set to 007 stays so."""


for _tag in ("bool", "int", "float", "timestamp"):
    _TextConstructor.add_constructor(f"tag:yaml.org,2002:{_tag}", SafeConstructor.construct_yaml_str)


def load_config(path: Path | None = None) -> Config:
    """A config that names neither suites nor training takes the default ones."""
    path = path or DEFAULT_CONFIG
    config = parse_config(_read(path), path)
    if not config.model_fields_set & {"suites", "training"}:
        default = _read(DEFAULT_CONFIG)
        config = parse_config(config.resolved() | {key: default.get(key) for key in ("suites", "training")}, path)
    if not config.jobs:
        raise UsageError(f"{path}: suites and training are empty, so there is nothing to check")
    return config


def parse_config(values: dict[str, Any], path: Path) -> Config:
    try:
        return Config.model_validate(values, context={"folder": path.absolute().parent})
    except ValidationError as error:
        problems = dict.fromkeys(_describe(problem) for problem in error.errors())
        raise UsageError("\n  ".join([f"{path} is not a valid config:", *list(problems)[:20]])) from None


def _read(path: Path) -> dict[str, Any]:
    yaml = YAML(typ="safe", pure=True)
    yaml.Constructor = _TextConstructor
    try:
        with path.open("rb") as file:
            content = file.read(MAX_CONFIG_BYTES + 1)
        if len(content) > MAX_CONFIG_BYTES:
            raise UsageError(f"{path} is over the limit of 1 MiB for a config")
        values = yaml.load(content.replace("\N{NO-BREAK SPACE}".encode(), b" "))  # as pasted from a web page
    except OSError as error:
        raise UsageError(f"cannot read the config {path}: {error.strerror}") from None
    except MarkedYAMLError as error:
        problem = str(error.problem).partition(" with value")[0]
        hint = "; indent with spaces, not tabs" if "'\\t'" in problem else ""
        raise UsageError(f"{path}, line {error.problem_mark.line + 1}: {problem}{hint}") from None
    except (YAMLError, RecursionError) as error:
        raise UsageError(f"{path} is not YAML text in UTF-8: {error}") from None
    if not isinstance(values, dict):
        raise UsageError(f"{path} holds no settings such as `suites:`; `rankproof init` writes an example")
    return values


def _describe(problem: ErrorDetails) -> str:
    # Besides keys and indices, pydantic's locations name the members of a union.
    parts = [part for part in problem["loc"] if isinstance(part, int) or not ("[" in part or part in ("str", "int"))]
    where = "".join(f"[{part}]" if isinstance(part, int) else f".{part}" for part in parts).lstrip(".")
    message = problem["msg"].removeprefix("Value error, ")
    if problem["type"] == "model_type":
        message = "should be a mapping of keys to values"
    elif problem["type"] == "too_short":
        message = "should not be empty"
    if problem["type"] not in ("value_error", "missing", "too_short"):
        message = f"{message.removeprefix('Input ')}, not {str(problem['input'])[:80]!r}"
    return f"{where}: {message}" if where else message
