"""The checker's own generator as C or as Python, so that a reproducer has the very data that failed."""

import re
from functools import cache
from textwrap import fill
from typing import NamedTuple

from rankproof.model.common.paths import KERNELS
from rankproof.programs.recipes import Formula, Recipe

_FUNCTION = re.compile(r"RP_PORTABLE \w+ (\w+)\((.*?)\)(?: const)? \{(.*?)\}", re.DOTALL)
_FORMULA_PARAMETERS = ("noise", "key", "begin", "end")  # for those that a formula leaves without a name
_GOLDEN = 0x9E3779B97F4A7C15
_IN_C = {
    "least": "static U least(U a, U b) { return a < b ? a : b; }",
    "at_most": "static U at_most(U a, U b) { return -(U)(a <= b); }",
    "as_float": "static U as_float(U number, U digits, U bias) {\n"
    "  U top = 63 - __builtin_clzll(number);\n"
    "  return (number << (digits - 1 - top)) + ((bias - 1 + top) << (digits - 1));\n}",
}
_IN_PYTHON = {
    "least": "least = np.minimum",
    "at_most": "def at_most(a, b):\n    return 0 - (a <= b).astype(U)",
    "as_float": "def as_float(number, digits, bias):\n"
    "    return (number.astype(float).view(U) >> (53 - digits)) + ((bias - 1023) << (digits - 1))",
}


class _Function(NamedTuple):
    parameters: list[str]
    statements: list[str]


@cache
def _formulas() -> dict[str, _Function]:
    """In the order of the header, where each comes after those that it calls."""
    functions = {}
    for name, parameters, body in _FUNCTION.findall((KERNELS / "check/formulas.hpp").read_text()):
        names = [
            words[1] if len(words := parameter.split()) > 1 else _FORMULA_PARAMETERS[place]
            for place, parameter in enumerate(parameters.split(","))
        ]
        statements = [re.sub(r"^const \w+ ", "U ", " ".join(each.split())) for each in body.split(";")[:-1]]
        functions[name] = _Function(names, statements)
    return functions


def _input_bits(recipe: Recipe) -> _Function:
    """As `input_choice` of terms.hpp."""
    is_contest = recipe.formula == Formula.WINNER
    own, other = (f"{name}(noise, key, seat, seat + 1)" for name in (recipe.formula.name.lower(), "loser"))
    statements = [
        "U key = key_of(seed, iteration)",
        "U seat = rank" if is_contest or recipe.turns == 1 else "U seat = rank / turns",
        "U noise = noise_at(key, stream_of(key, seat), index)",
    ]
    if recipe.turns > 1:
        statements.append("U has_turn = (index + first_turn(seed, iteration)) % turns == rank % turns")
        own = f"{own} * has_turn + {other if is_contest else 'neutral'} * (has_turn == 0)"
    return _Function(["rank", "index", "iteration"], [*statements, f"return {own}"])


def _needed(recipe: Recipe, seed: int) -> tuple[dict[str, int], list[str], dict[str, _Function]]:
    """The constants, the primitives and the functions of `input_bits`."""
    words: set[str] = {"input_bits"}
    functions = {}
    for name, function in reversed((_formulas() | {"input_bits": _input_bits(recipe)}).items()):
        if name in words:
            functions[name] = function
            words.update(re.findall(r"\w+", " ".join(function.statements)))
    numbers = {"seed": seed, "golden": _GOLDEN, **recipe._asdict()}
    constants = {name: int(value) % 2**64 for name, value in numbers.items() if name in words}
    return constants, [name for name in _IN_C if name in words], dict(reversed(functions.items()))


def _number(value: int) -> str:
    return str(value) if value < 256 else hex(value)


def _wrapped(items: list[str], indent: str) -> str:
    """Lines break only between the items."""
    text = ", ".join(item.replace(" ", "\0") for item in items)
    return fill(text, 96, subsequent_indent=indent).replace("\0", " ")


def c_generator(recipe: Recipe, seed: int) -> list[str]:
    """It defines `U input_bits(U rank, U index, U iteration)`, whose low bits are a scalar."""
    constants, primitives, functions = _needed(recipe, seed)
    lines = [
        "// The inputs. Their reduction is the same in any order" + (", but for rounding." if recipe.rounds else "."),
        '#pragma GCC diagnostic ignored "-Wparentheses"',
        "typedef uint64_t U;",
        f"static const U {_wrapped([f'{name} = {_number(value)}' for name, value in constants.items()], '  ')};",
        *(_IN_C[name] for name in primitives),
    ]
    for name, (parameters, statements) in functions.items():
        head = f"static U {name}({', '.join(f'U {each}' for each in parameters)}) {{"
        short = f"{head} {'; '.join(statements)}; }}"
        lines += [short] if len(short) <= 120 else [head, *(f"  {each};" for each in statements), "}"]
    return lines


def python_generator(recipe: Recipe, seed: int) -> str:
    """It defines `input_bits(rank, index, iteration)` for arrays of uint64, which wrap alike in every NumPy."""
    constants, primitives, functions = _needed(recipe, seed)
    parts = [
        "U = np.uint64\n" + "\n".join(f"{name} = np.array([{_number(value)}], U)" for name, value in constants.items()),
        *(_IN_PYTHON[name] for name in primitives),
    ]
    for name, (parameters, statements) in functions.items():
        body = (f"    {each.removeprefix('U ').replace(' / ', ' // ')}" for each in statements)
        parts.append("\n".join([f"def {name}({', '.join(parameters)}):", *body]))
    return "\n\n\n".join(parts)
