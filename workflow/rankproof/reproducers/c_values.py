"""A case's elements in C: how an input is made, and how two are combined, compared and printed."""

from rankproof.model.case import Case
from rankproof.model.elements import ELEMENTS, Element, Kind
from rankproof.model.recipes import ACTIVE_RANKS, Values, recipe_of

_COMBINE = {
    "sum": "a + b",
    "prod": "a * b",
    "min": "a < b ? a : b",
    "max": "a > b ? a : b",
    "band": "a & b",
    "bor": "a | b",
    "bxor": "a ^ b",
    "land": "a && b",
    "lor": "a || b",
    "lxor": "!a != !b",
    "minloc": "a.a < b.a || (a.a == b.a && a.b < b.b) ? a : b",
    "maxloc": "a.a > b.a || (a.a == b.a && a.b < b.b) ? a : b",
    "user_commutative": "(uint64_t)a + b",
    "user_noncommutative": "a & 1 ? (uint64_t)a - b : (uint64_t)a + b",
}
_SUBNORMALS = {"float": "FLT_TRUE_MIN", "double": "DBL_TRUE_MIN", "long double": "LDBL_TRUE_MIN", "_Float16": "0x1p-24"}


def headers(case: Case) -> list[str]:
    extra = ["complex"] if ELEMENTS[case.dtype].kind == Kind.COMPLEX else []
    return [
        "mpi",
        "stdint",
        "stdio",
        "stdlib",
        "string",
        "unistd",
        *extra,
        *(["float", "math"] if case.data == "special" else []),
    ]


def functions(case: Case) -> list[str]:
    element, neutral = ELEMENTS[case.dtype], recipe_of(case).neutral
    lines = [
        "static T input(int rank, long i, int round) {",
        "  uint64_t h = (i + 1) * 0x9E3779B97F4A7C15u + (round * RANKS + rank) * 0xD1B54A32D192ED03u;",
        "  h = (h ^ h >> 32) * 0xD6E8FEB86659FD93u;",
    ]
    if neutral is not None and case.group_size > ACTIVE_RANKS:
        constant = str(neutral).replace("inf", "INFINITY")
        lines.append(f"  if ((i + rank + round) % {case.group_size} >= {ACTIVE_RANKS}) return {constant};")
    lines += [f"  return {_value(case, element)};", "}"]
    if case.op:
        lines.append(f"static T combine(T a, T b) {{ return {_COMBINE[case.op]}; }}")
    return [
        *lines,
        f"static int same(T a, T b) {{ return {_same(case, element)}; }}",
        f'static void show(const char *what, T x) {{ printf(" %s {_shown(element)}); }}',
    ]


def _value(case: Case, element: Element) -> str:
    values, bits, _ = recipe_of(case)
    if values == Values.SPECIAL:
        unit = "1" if case.op == "prod" else _SUBNORMALS[element.c_type]
        table = ["0.0", "-0.0", unit, f"-{unit}", "INFINITY", "-INFINITY"]
        table += [] if case.op in ("min", "max") else ["NAN"]
        return f"(T[]){{{', '.join(table)}}}[(h >> 32) % (i % 2 ? 4 : {len(table)})]"
    if values == Values.TRUTHS:
        return "h >> 63 << (rank > 0 && h >> 62 & 1)"
    if values == Values.FACTORS:
        first, second = (
            "(int)(2 + (h >> 62))" + (" * (h >> 60 & 1 ? -1 : 1)" if element.is_signed else ""),
            "(int)(h >> 40 & 1)",
        )
    elif element.is_signed:
        first, second = f"(int64_t)h >> {62 if values == Values.TIES else 63 - bits}", "(int)(h >> 24 & 1023)"
    else:
        return f"h >> {64 - bits}"
    if element.kind == Kind.COMPLEX:
        return f"({first}) + {second} * I"
    return f"(T){{{first}, {second}}}" if len(element.fields) > 1 else first


def _same(case: Case, element: Element) -> str:
    if len(element.fields) > 1:
        return "a.a == b.a && a.b == b.b"
    if element.kind == Kind.BOOL or (element.kind == Kind.FLOAT and not (case.op or element.has_padding)):
        return "!memcmp(&a, &b, sizeof a)"
    return "a == b || (a != a && b != b)" if element.kind in (Kind.FLOAT, Kind.COMPLEX) else "a == b"


def _shown(element: Element) -> str:
    """The rest of a format, and its arguments."""
    if len(element.fields) > 1:
        return '(%g, %g)", what, (double)x.a, (double)x.b'
    if element.kind == Kind.COMPLEX:
        return '%g%+gi", what, creal(x), cimag(x)'
    if element.kind == Kind.FLOAT:
        return '%.17Lg", what, (long double)x'
    return '%lld", what, (long long)x' if element.is_signed else '%llu", what, (unsigned long long)x'
