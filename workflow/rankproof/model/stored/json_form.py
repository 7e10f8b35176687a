"""Dataclasses as JSON, and back. A field needs nothing but its annotation."""

import json
from collections.abc import Iterator
from dataclasses import fields
from typing import Any, ClassVar, TypeVar

from rankproof.model.case import Case

Decoded = TypeVar("Decoded")


class Variant:
    """The base of a family of dataclasses. A field of the family's type holds any of them, stored with its `kind`."""

    kind: ClassVar[str]


def encode(value: object, *, sort_keys: bool = False) -> str:
    return json.dumps(value, default=_stored_fields, sort_keys=sort_keys)


def decode(kind: type[Decoded], values: object) -> Decoded:
    """From parsed JSON. Raises ValueError, naming the field, for a value that does not fit."""
    import msgspec  # the GPU benchmark builds its launches where only NumPy is installed

    try:
        return msgspec.convert(values, kind, dec_hook=_decode_variant)
    except msgspec.ValidationError as error:
        raise ValueError(str(error)) from error


def _stored_fields(value: Any) -> dict[str, Any]:
    if isinstance(value, Case):  # a plan has thousands, with most axes at their defaults
        return value.axes()
    stored = {each.name: getattr(value, each.name) for each in fields(value)}
    return {"kind": value.kind} | stored if isinstance(value, Variant) else stored


def _decode_variant(family: type[Variant], values: Any) -> Variant:
    kind = dict(values).get("kind")
    for member in _members(family):
        if vars(member).get("kind") == kind:
            return decode(member, values)
    raise ValueError(f"{kind!r} is no kind of {family.__name__}")


def _members(family: type[Variant]) -> Iterator[type[Variant]]:
    for member in family.__subclasses__():
        yield member
        yield from _members(member)
