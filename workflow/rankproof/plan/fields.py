"""Config field types that take what people really type. The loader hands every scalar over as text."""

import difflib
import re
from collections.abc import Callable, Iterable, Mapping
from pathlib import Path
from typing import Annotated, Any, TypeVar

from pydantic import (
    AfterValidator,
    BaseModel,
    BeforeValidator,
    ConfigDict,
    Field,
    ValidationInfo,
    model_validator,
)

from rankproof.model.backends import MAX_RANKS
from rankproof.model.units import parse_size

Item = TypeVar("Item")


def _squeeze(name: object) -> str:
    return re.sub(r"[\s_-]", "", str(name)).lower()


def unknown(what: str, given: object, valid: Iterable[str]) -> ValueError:
    names = list(valid)
    close = difflib.get_close_matches(str(given).lower(), names, 1)
    hint = f" (did you mean {close[0]}?)" if close else ""
    return ValueError(f"unknown {what} {given!r}{hint}; the valid ones are {', '.join(names)}")


def chooser(what: str, names: Iterable[str], aliases: Mapping[str, str] | None = None) -> Callable[[object], str]:
    """Finds one of the names, whatever its case, dashes and underscores."""
    valid = list(names)
    spellings = {_squeeze(alias): name for alias, name in (dict(aliases or {}) | {n: n for n in valid}).items()}

    def choose(given: object) -> str:
        if _squeeze(given) not in spellings:
            raise unknown(what, given, valid)
        return spellings[_squeeze(given)]

    return choose


def choice(what: str, names: Iterable[str], aliases: Mapping[str, str] | None = None) -> BeforeValidator:
    return BeforeValidator(chooser(what, names, aliases))


def as_list(value: Any, separator: str = r"(?<!\d),|,(?!\d)") -> Any:
    """A single value, or `a, b`, where a list belongs. `1,024` is not split: it may be one number."""
    if isinstance(value, str):
        return [part.strip() for part in re.split(separator, value) if part.strip()]
    return value if isinstance(value, list | tuple) else [value]


def _as_lines(value: Any) -> Any:
    return [value] if isinstance(value, str) else value


def _distinct(values: list[Item]) -> list[Item]:
    return [value for place, value in enumerate(values) if value not in values[:place]]


def _size(value: object) -> int:
    if re.match(r"0\d", str(value)):
        raise ValueError(f"{value!r} has a leading zero; if it is the end of a number like 1,024, leave the comma out")
    return parse_size(value)


def _seconds(value: object) -> object:
    match = re.fullmatch(r"([\d.]+)\s*(ms|s|sec|seconds?|m|min|minutes?|h|hours?)", str(value).strip().lower())
    if not match:
        return value
    return float(match[1]) * (0.001 if match[2] == "ms" else {"s": 1, "m": 60, "h": 3600}[match[2][0]])


def _beside_config(path: Path, info: ValidationInfo) -> Path:
    folder: Path = (info.context or {}).get("folder", Path.cwd())
    return (folder / path.expanduser()).resolve()


Listed = Annotated[list[Item], BeforeValidator(as_list), Field(min_length=1), AfterValidator(_distinct)]
Numbers = Annotated[Listed[Item], BeforeValidator(lambda value: as_list(value, r"[,\s]"))]
Lines = Annotated[list[str], BeforeValidator(_as_lines)]
Size = Annotated[int, BeforeValidator(_size), Field(ge=0, le=2**50)]
Seconds = Annotated[float, BeforeValidator(_seconds), Field(ge=0, le=30 * 86400)]
Rank = Annotated[int, Field(ge=0, lt=MAX_RANKS)]
RankCount = Annotated[int, Field(ge=1, le=MAX_RANKS)]
Name = Annotated[str, Field(min_length=1, max_length=200)]
UserPath = Annotated[Path, AfterValidator(_beside_config)]  # relative to the config file


class Section(BaseModel):
    """A mapping of the config. Keys may be in any case, with dashes, and singular for plural or the reverse."""

    model_config = ConfigDict(extra="forbid", allow_inf_nan=False, coerce_numbers_to_str=True)

    @model_validator(mode="before")
    @classmethod
    def _known_keys(cls, given: Any) -> Any:
        if not isinstance(given, dict):
            return given
        names = list(cls.model_fields)
        plurals = {name.removesuffix("s") if name.endswith("s") else name + "s": name for name in names}
        choose = chooser("key", names, plurals)
        values: dict[str, Any] = {}
        for key, value in given.items():
            if (name := choose(key)) in values:
                raise ValueError(f"duplicate key {key!r}: it is another spelling of {name}")
            values[name] = value
        return {name: value for name, value in values.items() if value is not None}
