"""What pydantic found wrong with a config, in the words of someone who writes YAML."""

from pydantic_core import ErrorDetails

from rankproof.plan.fields import shown

# By the first word of pydantic's type of error, where its own message speaks of Python.
_EXPECTED = {
    "model": "a mapping of keys to values",
    "dict": "a mapping of keys to values",
    "list": "a list",
    "string": "text",
    "path": "one path",
    "int": "a valid integer",
    "float": "a valid number",
    "bool": "true or false",
}
_OF_THE_WRONG_KIND = ("type", "parsing", "from_float", "unicode")


def describe(problem: ErrorDetails) -> str:
    # Besides keys and indices, pydantic's locations name the members of a union.
    parts = [part for part in problem["loc"] if isinstance(part, int) or not _names_a_type(part)]
    where = "".join(f"[{part}]" if isinstance(part, int) else f".{part}" for part in parts).lstrip(".")
    return f"{where}: {_complaint(problem)}" if where else _complaint(problem)


def _names_a_type(part: str) -> bool:
    return "[" in part or part.removeprefix("constrained-") in ("str", "int", "float", "bool")


def _complaint(problem: ErrorDetails) -> str:
    given = shown(problem["input"])
    kind, _, fault = problem["type"].partition("_")
    match problem["type"]:
        case "value_error":
            return problem["msg"].removeprefix("Value error, ").replace(repr(problem["input"]), given)
        case "missing":
            return "is missing"
        case "too_short" | "string_too_short":
            return "should not be empty"
        case _ if kind in _EXPECTED and fault in _OF_THE_WRONG_KIND:
            return f"should be {_EXPECTED[kind]}, not {given}"
    return f"{problem['msg'].removeprefix('Input ').removeprefix('String ')}, not {given}"
