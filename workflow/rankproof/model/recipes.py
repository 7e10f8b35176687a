"""How the inputs of a case that is not plain are chosen, so that every right library gives exactly one result.

A rank follows the recipe in NumPy, and a reproducer in its own language.
"""

import math
from enum import Enum
from typing import NamedTuple

from rankproof.model.case import Case
from rankproof.model.elements import ELEMENTS, LOGICAL_OPS, Kind

ACTIVE_RANKS = 3


class Values(Enum):
    WIDE = "wide"  # any whole number of so many bits
    FACTORS = "factors"  # 2 to 5, of either sign where the type has signs
    TRUTHS = "truths"  # 0, 1 or 2; never 2 on rank 0, whose input may become a result untouched
    TIES = "ties"  # pairs with few values, so that the lower index must often decide
    SPECIAL = "special"  # both zeros, subnormals, infinities and NaN


class Recipe(NamedTuple):
    values: Values
    bits: int
    neutral: float | None  # if given, all but ACTIVE_RANKS ranks hold this, or the result would tell nothing


_NEUTRAL = {"prod": 1, "band": -1, "bor": 0, "land": 1, "lor": 0}
_SPECIAL_NEUTRAL = {"sum": 0, "prod": 1, "min": math.inf, "max": -math.inf}
_SPECIALS = 8


def recipe_of(case: Case) -> Recipe:
    element, neutral = ELEMENTS[case.dtype], _NEUTRAL.get(case.op)
    if case.data == "special":
        has_room = case.op in ("min", "max") and case.group_size <= _SPECIALS
        return Recipe(Values.SPECIAL, 0, None if has_room else _SPECIAL_NEUTRAL.get(case.op))
    if case.op in LOGICAL_OPS:
        return Recipe(Values.TRUTHS, element.digits, neutral)
    if case.op == "prod":
        return Recipe(Values.FACTORS, 0, neutral)
    if element.kind == Kind.PAIR and case.op:
        return Recipe(Values.TIES, 0, None)
    if case.op == "sum":
        bits = element.digits - (case.group_size - 1).bit_length()
        if bits < 1:
            return Recipe(Values.WIDE, element.digits - (ACTIVE_RANKS - 1).bit_length(), 0)
        return Recipe(Values.WIDE, bits, None)
    span = 2**element.digits
    if case.op in ("min", "max") and case.group_size > span // 4:  # some rank would hold the type's extreme too often
        neutral = span - 1 if case.op == "min" else -span * element.is_signed
    return Recipe(Values.WIDE, element.digits, neutral)
