"""The constants with which kernels/check/formulas.hpp makes a case's data. Its README gives the reasoning."""

import math
from enum import IntEnum
from functools import cache
from typing import Any, NamedTuple

from rankproof.model.calls.elements import ELEMENTS, EVERY_OP, LOGICAL_OPS, Element, Kind
from rankproof.model.case import Case

_FEW_RANKS = 3  # of an op whose result tells nothing of more, such as `band`
_MANY_RANKS, _MOST_JOINED = 64, 2**28  # where a rank would join more inputs' elements, only so many ranks give to each
_FIELDS = ("", "int16", "int32", "int64", "float32", "float64", "longdouble")  # as rp_field numbers them


class Formula(IntEnum):
    """Each is the function of that name in formulas.hpp."""

    MOVED = 0
    INTEGER_SUM = 1
    FLOAT_SUM = 2
    INTEGER_PRODUCT = 3
    FLOAT_PRODUCT = 4
    WINNER = 5
    LOSER = 6
    IDLE = 7
    MASKED = 8
    TRUTH = 9
    SPECIAL = 10


class Recipe(NamedTuple):
    """An rp_recipe. Negative numbers wrap."""

    formula: Formula
    join: int  # the op's place in EVERY_OP, from 1
    ranks: int
    # A scalar: every magnitude below 2^digits is exact, and an integer's exponent has no bias.
    width: int
    digits: int
    bias: int
    is_signed: int
    ones: int
    sign_bit: int
    # An element is one or two scalars as they are, or as long doubles; or the two halves of one scalar in two fields.
    itemsize: int
    scalars: int
    first_field: int
    second_field: int
    second_at: int
    # Where a type has no room for all ranks, they take turns: rank r has seat r // turns in turn r % turns.
    turns: int = 1
    stride: int = 0  # the turn advances by 1 with the index, and by this with the iteration
    members: int = 1  # seats that every turn has
    lots: int = 0  # of each of those seats
    neutral: int = 0  # a rank's input out of its turn
    sharing: int = 2**32  # so many seats in a row have the same noise
    steady: int = 0
    mask: int = 0  # of the noise that a formula keeps
    offset: int = 0
    low_mask: int = 0
    turn_over: int = 0
    flip: int = 0
    # A seat of a sum gives a share, give or take a swing, and one gives a bonus.
    share: int = 0
    swing_shift: int = 0  # 0 for no swing
    bonus_mask: int = 0
    halving: int = 0  # turns a float sum into its exact average
    # A seat of a product gives a factor, and two give a multiplier besides.
    factor: int = 0
    first_mask: int = 0
    second_shift: int = 0
    second_mask: int = 0
    unit: int = 0
    infinity: int = 0
    # A result that may round is right if its ratio to the reference lies within these.
    low: float = 0.0
    high: float = 0.0

    @property
    def op(self) -> str:
        return EVERY_OP[self.join - 1] if self.join else ""

    @property
    def rounds(self) -> bool:
        return bool(self.high)

    @property
    def has_closed_form(self) -> bool:
        """Whether the reduction of all ranks costs no more than one input."""
        return self.formula <= Formula.WINNER

    @property
    def one(self) -> int:
        return self.bias << self.digits - 1 if self.bias else 1

    @property
    def sees_dropped_rank(self) -> bool:
        """False if a result could be right without some rank's input."""
        if self.formula == Formula.MASKED and self.rounds:
            change = 0.5 / 2 ** _factor_shift(self) if self.op == "prod" else 1 / (2 * self.ranks - 1)
            return (1 + change) * self.low > self.high
        # An 8-bit sum that does not overflow is smaller than a large rank count, so its average is always 0.
        return self.op != "avg" or bool(self.bias) or self.ranks < 2**self.digits


def recipe_of(case: Case) -> Recipe:
    ranks = case.group_size
    return make_recipe(case.dtype, case.op, ranks, case.data, ranks > _MANY_RANKS and case.count * ranks > _MOST_JOINED)


@cache
def make_recipe(dtype: str, op: str, ranks: int, data: str = "exact", is_huge: bool = False) -> Recipe:
    element = ELEMENTS[dtype]
    recipe = _of_scalars(element, op, ranks)
    may_round = recipe.bias and recipe.width > 8 and op in ("sum", "prod", "avg")
    if data == "special":
        return _special(recipe)
    if op in LOGICAL_OPS or element.kind == Kind.BOOL:
        truths = recipe._replace(formula=Formula.TRUTH, sharing=1, mask=int(element.kind != Kind.BOOL))
        return _in_turns(truths._replace(neutral=int(op == "land")), _members_joined(op, ranks, is_huge))
    if not op:
        return _moved(recipe)
    if op in ("min", "max"):
        return _extreme(recipe)
    if data == "random" and may_round:
        return _random_floats(recipe)
    if data == "random" and op == "sum" and not recipe.bias:
        return _random_integers(recipe)
    if op in ("sum", "avg"):
        return _sum(recipe)
    if op == "prod" and not recipe.second_field:
        return _product(recipe)
    return _in_turns(_masked(recipe), _members_joined(op, ranks, is_huge))


@cache
def iterations_to_cover(turns: int, stride: int, count: int) -> int:
    """Consecutive iterations after which each turn has fallen to one of so many elements."""
    if count >= turns or not count:
        return 1
    missing, iterations = 2**turns - 1, 0
    while missing:
        taken = 2**count - 1 << iterations * stride % turns
        missing, iterations = missing & ~(taken | taken >> turns), iterations + 1
    return iterations


def _of_scalars(element: Element, op: str, ranks: int) -> Recipe:
    scalars, fields, second_at = 1, (0, 0), 0
    width, digits, is_float = 8 * element.itemsize, element.digits, element.kind in (Kind.FLOAT, Kind.COMPLEX)
    is_long = element.fields[0].endswith("longdouble")
    if len(element.fields) > 1 or (element.kind == Kind.COMPLEX and op == "prod"):
        names = element.fields if len(element.fields) > 1 else ("longdouble" if is_long else f"float{width // 2}",) * 2
        fields, second_at = (_FIELDS.index(names[0]), _FIELDS.index(names[1])), element.itemsize // 2
        width, digits, is_float = 32, 31, False
    elif is_float:
        scalars = 2 if element.kind == Kind.COMPLEX else 1
        width, fields = (64, (_FIELDS.index("longdouble"), 0)) if is_long else (width // scalars, fields)
    bias = 2 ** (width - digits - 1) - 1 if is_float else 0
    scalar = width, digits, bias, int(element.is_signed), 2**width - 1, 2 ** (width - 1)
    join = EVERY_OP.index(op) + 1 if op else 0
    return Recipe(Formula.MASKED, join, ranks, *scalar, element.itemsize, scalars, *fields, second_at, members=ranks)


def _in_turns(recipe: Recipe, most_members: int) -> Recipe:
    turns = -(-recipe.ranks // most_members)
    # A stride near the golden section spreads any run of iterations evenly over the turns.
    stride = next(stride for stride in range(turns * 618 // 1000, turns + 1) if math.gcd(stride, turns) == 1)
    members = recipe.ranks // turns
    return recipe._replace(turns=turns, stride=stride, members=members, lots=(recipe.ones + 1) // members)


def _most_members(recipe: Recipe) -> int:
    return -(-recipe.ranks // recipe.turns)


def _members_joined(op: str, ranks: int, is_huge: bool) -> int:
    return _FEW_RANKS if op in ("prod", "band", "bor", "land", "lor") else _MANY_RANKS if is_huge else ranks


def _whole_bits(number: int) -> int:
    """The largest count of bits whose values number at most this."""
    return number.bit_length() - 1


def _bounded(recipe: Recipe, roundings: int, reference_roundings: int) -> Recipe:
    """Allows so many roundings in the dtype, and so many more in the float64 reference."""
    unit = 2.0 ** -min(recipe.digits, 52)  # 1 + 2^-53 is not a double, so the next one up stands in
    slack = (reference_roundings + 2) * 2.0**-52
    return recipe._replace(low=(1 - slack) * (1 - unit) ** roundings, high=(1 + slack) * (1 + unit) ** roundings)


def _in_order(recipe: Recipe, formula: Formula) -> Recipe:
    if not recipe.bias:
        return recipe._replace(formula=formula, low_mask=recipe.ones, offset=recipe.sign_bit * recipe.is_signed)
    low_mask = recipe.ones >> 2
    return recipe._replace(
        formula=formula, low_mask=low_mask, turn_over=recipe.sign_bit | low_mask, offset=recipe.sign_bit >> 2
    )


def _moved(recipe: Recipe) -> Recipe:
    """As many ranks as a scalar has values share their noise, and so differ at every index."""
    values, lowest_bits = 2 ** (recipe.width - bool(recipe.bias)), (2**64 - 1) // recipe.ones
    return _in_order(recipe, Formula.MOVED)._replace(sharing=min(values, recipe.sharing), steady=lowest_bits)


def _extreme(recipe: Recipe) -> Recipe:
    places = recipe.ones >> bool(recipe.bias)
    return _in_turns(_in_order(recipe, Formula.WINNER), 1)._replace(mask=places, flip=places * (recipe.op == "min"))


def _sum(recipe: Recipe) -> Recipe:
    """Half of the range goes to the members' shares, and the rest to the bonus that makes results differ."""
    ranks, is_average, limit, least = recipe.ranks, recipe.op == "avg", 2**recipe.digits - 1, 1
    rounds = is_average and recipe.bias and ranks.bit_count() > 1
    if is_average and not recipe.bias and recipe.sees_dropped_rank:
        least = ranks  # enough to move the quotient
        if not recipe.is_signed:  # a share counted twice must not wrap round to the same quotient
            limit = max(ranks, limit + 1 - ranks)
    budget = max(limit // 2 + 1, least)
    # A share must be wider than the bound, which grows with the members: members * (2 * members + 8) <= budget.
    recipe = _in_turns(recipe, math.isqrt(budget // 2 + 4) - 2 if rounds else budget // least)
    members = _most_members(recipe)
    if rounds:
        least = (2 * members + 8) * (4 if recipe.width == 64 else 1)  # there the reference rounds as much
        recipe = _bounded(recipe, members + 2, 1)
    swing_bits = _whole_bits(budget // members - least + 1)
    share = least + 2**swing_bits - 1
    recipe = recipe._replace(
        formula=Formula.FLOAT_SUM if recipe.bias else Formula.INTEGER_SUM,
        share=share,
        swing_shift=-swing_bits % recipe.width,
        bonus_mask=2 ** _whole_bits(limit - members * share + 1) - 1,
    )
    if not recipe.bias:
        return recipe
    # A float16 share must stay normal when it is divided by the rank count.
    least_scale, scales = (0, 4) if is_average and recipe.bias == 15 and ranks > 1024 else (-4, 8)
    double = 2 ** (recipe.digits - 1)
    halving = _whole_bits(ranks) * double if is_average and not rounds else 0
    return recipe._replace(mask=recipe.sign_bit | (scales - 1) * double, offset=least_scale * double, halving=halving)


def _product(recipe: Recipe) -> Recipe:
    """Floats spend the exponent on the members and the significand on the multipliers; integers share their digits."""
    recipe = _in_turns(recipe, recipe.bias - 1 if recipe.bias else recipe.digits // 2 + 1)
    own: dict[str, Any]
    if recipe.bias:
        spare_bits = recipe.digits - 2
        own = {"formula": Formula.FLOAT_PRODUCT, "offset": -spare_bits << recipe.digits - 1}
    else:
        factor = 2 if recipe.width == 8 else 3  # 3 keeps the low bits in use
        spare_bits = _whole_bits((2**recipe.digits - 1) // factor ** _most_members(recipe))
        own = {"formula": Formula.INTEGER_PRODUCT, "factor": factor}
    first_bits = spare_bits // 2
    own |= {"first_mask": 2**first_bits - 1, "second_mask": 2 ** (spare_bits - first_bits) - 1}
    return recipe._replace(neutral=recipe.one, second_shift=first_bits, **own)


def _masked(recipe: Recipe) -> Recipe:
    mask, offset, neutral = {
        "prod": (0x0004_0006, 0xFFFD_FFFD, 1),  # both parts lie from -3 to 3, and neither is 0
        # Few values, so that the lower index must often decide.
        "minloc": (0xFFFF_0003, 0xFFFE, 0x7FFF),
        "maxloc": (0xFFFF_0003, 0xFFFE, 0x8000),
        "band": (recipe.ones, 0, recipe.ones),
    }.get(recipe.op, (recipe.ones, 0, 0))
    return recipe._replace(sharing=1, mask=mask, offset=offset, neutral=neutral)


def _random_integers(recipe: Recipe) -> Recipe:
    """Of both signs where the type has them, and never 0."""
    limit = 2**recipe.digits - 1
    recipe = _in_turns(recipe._replace(sharing=1), limit // 2)
    most = 2 ** _whole_bits(limit // _most_members(recipe))
    if recipe.is_signed:
        return recipe._replace(mask=2 * most - 2, offset=1 - most)
    return recipe._replace(mask=most - 1, offset=1)


def _factor_shift(recipe: Recipe) -> int:
    """A random factor lies in 1 + [1/2, 1) / 2^this, so that a product is below e^8 in float16 and e^64 otherwise."""
    return ((recipe.ranks - 1) // (8 if recipe.bias <= 15 else 64)).bit_length()


def _random_floats(recipe: Recipe) -> Recipe:
    """Terms are uniform in [1, 2), so that nothing cancels. Factors have either sign."""
    fractions, shift = 2 ** (recipe.digits - 1), _factor_shift(recipe)
    recipe = _bounded(recipe._replace(sharing=1), recipe.ranks + 2 * (recipe.op == "avg"), recipe.ranks)
    if recipe.op != "prod":
        return recipe._replace(mask=fractions - 1, offset=recipe.one)
    half = fractions // 2
    return recipe._replace(mask=recipe.sign_bit | half - 1 >> shift, offset=recipe.one + (half >> shift))


def _special(recipe: Recipe) -> Recipe:
    """The finite values are subnormal. A product of those would round, so it has ones instead."""
    infinity = recipe.sign_bit - 2 ** (recipe.digits - 1)
    neutral = {"prod": recipe.one, "min": infinity, "max": recipe.sign_bit | infinity}.get(recipe.op, 0)
    unit, mask = (recipe.one, 1) if recipe.op == "prod" else (1, 3)
    recipe = recipe._replace(formula=Formula.SPECIAL, sharing=1, neutral=neutral, infinity=infinity)
    return _in_turns(recipe._replace(unit=unit, mask=mask), _FEW_RANKS if recipe.op else recipe.ranks)
