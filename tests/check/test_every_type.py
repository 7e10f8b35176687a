"""Every dtype and op: a result is that of NumPy, every rank counts, and a reproducer has the very same inputs."""

import ctypes
import platform
import subprocess
from functools import reduce

import numpy as np
import pytest

from rankproof.model.calls.elements import ELEMENTS, EVERY_OP, MPI_DTYPES, has_op
from rankproof.model.case import Case
from rankproof.native.checker import Span, make_data
from rankproof.programs.recipes import Formula, make_recipe
from rankproof.reproducers import c_values
from rankproof.reproducers.generator import python_generator
from rankproof.worker.checking.values import COMBINERS, neutral, numpy_type
from tests.check.simulation import MOST_RANKS, checker

DTYPES = [name for name in ELEMENTS if not name.startswith("MPI_") or ELEMENTS[name].has_padding]
KINDS = [
    *((dtype, op, "exact") for dtype in DTYPES for op in EVERY_OP if has_op(dtype, op) and op != "avg"),
    *((dtype, op, "special") for dtype in ("float16", "float32", "MPI_LONG_DOUBLE") for op in EVERY_OP[:4]),
]
PRINTED = [*KINDS, *((dtype, "", "exact") for dtype in DTYPES), ("float64", "", "special"), ("float32", "avg", "exact")]
PRINTED += [(dtype, op, "random") for dtype in ("int16", "float32", "complex128") for op in ("sum", "prod")]
SEED, ITERATION, FIRST = 2**64 - 5, 3, 2**32 - 7


def made(dtype, recipe, count, rank=0, reduced=0, iteration=ITERATION):
    values = np.empty(count, numpy_type(dtype))
    checker().fill(make_data(recipe, SEED, iteration), Span(rank, reduced, FIRST, count), values.ctypes.data)
    return values


def verdict_on(values, recipe, rank=0, reduced=0):
    return checker().verify(
        make_data(recipe, SEED, ITERATION), Span(rank, reduced, FIRST, len(values)), values.ctypes.data
    )


@pytest.mark.parametrize("dtype", DTYPES)
def test_a_result_is_that_of_the_first_ranks_in_any_order(dtype):
    for _, op, data in (kind for kind in KINDS if kind[0] == dtype):
        for ranks, reduced, is_huge in ((2, 2, False), (7, 7, False), (70, 1, False), (70, 9, False), (70, 69, True)):
            recipe = make_recipe(dtype, op, ranks, data, is_huge)
            inputs = [made(dtype, recipe, 300, rank) for rank in range(reduced)]
            for order in [inputs] if op == "user_noncommutative" else [inputs, inputs[::-1]]:
                with np.errstate(all="ignore"):
                    result = np.array(reduce(COMBINERS[op], order), numpy_type(dtype))
                assert verdict_on(result, recipe, reduced=reduced).wrong == 0, (op, data, ranks, reduced)
            wrong = verdict_on((~result.view(np.uint8)).view(result.dtype), recipe, reduced=reduced).wrong
            assert wrong == 300 or (data == "special" and op in ("min", "max") and wrong > 200)


@pytest.mark.parametrize("dtype", DTYPES)
def test_a_rank_that_is_left_out_shows(dtype):
    for _, op, data in (kind for kind in KINDS if kind[0] == dtype):
        recipe = make_recipe(dtype, op, 5, data)
        inputs = [made(dtype, recipe, 300, rank) for rank in range(5)]
        for rank in range(5):
            with np.errstate(all="ignore"):
                given = [*inputs[:rank], np.full_like(inputs[0], neutral(op, dtype)), *inputs[rank + 1 :]]
                result = np.array(reduce(COMBINERS[op], given), numpy_type(dtype))
            assert verdict_on(result, recipe, reduced=5).wrong, (op, data, rank)


@pytest.mark.parametrize(
    ("dtype", "op"),
    [("float8_e5m2", "sum"), ("uint16", "prod"), ("complex64", "prod"), ("bool", "land"), ("int8", "bxor")],
)
def test_the_last_of_the_most_ranks_counts(dtype, op):
    recipe = make_recipe(dtype, op, MOST_RANKS, is_huge=True)
    whole, without = (made(dtype, recipe, 60 * recipe.turns, reduced=ranks) for ranks in (MOST_RANKS, MOST_RANKS - 1))
    assert (whole != without).any()


@pytest.mark.parametrize(("dtype", "padding"), [("MPI_SHORT_INT", 2), ("MPI_DOUBLE_INT", 15), ("struct", 7)])
def test_padding_may_hold_anything_and_a_field_may_not(dtype, padding):
    recipe = make_recipe(dtype, "", 2)
    for byte, wrong in ((padding, 0), (0, 1), (recipe.second_at, 1)):
        values = made(dtype, recipe, 3, rank=1)
        values.view(np.uint8)[recipe.itemsize + byte] ^= 1
        assert verdict_on(values, recipe, rank=1).wrong == wrong


@pytest.mark.parametrize(("op", "reduced", "passes"), [("", 0, False), ("sum", 0, False), ("sum", 2, True)])
def test_only_a_reduction_may_change_the_sign_of_a_zero(op, reduced, passes):
    recipe = make_recipe("float32", op, 2, "special")
    values = made("float32", recipe, 300, reduced=reduced)
    values[values == 0] *= -1
    assert (verdict_on(values, recipe, reduced=reduced).wrong == 0) == passes


@pytest.mark.parametrize(("op", "passes"), [("max", True), ("sum", False)])
def test_only_a_min_or_a_max_may_leave_out_a_nan(op, passes):
    recipe = make_recipe("float64", op, 2, "special")
    values = made("float64", recipe, 300, reduced=2)
    values[np.isnan(values)] = 1
    verdict = verdict_on(values, recipe, reduced=2)
    assert (verdict.wrong == 0, bool(verdict.dropped_nan)) == (passes, passes)


@pytest.mark.skipif(platform.machine() != "x86_64", reason="it sets bits of x86's MXCSR")
def test_a_sum_without_its_subnormals_is_wrong_although_the_whole_process_flushes_them():
    recipe, libm = make_recipe("float32", "sum", 2, "special"), ctypes.CDLL("libm.so.6")
    inputs = [made("float32", recipe, 300, rank) for rank in range(2)]
    usual, flushing = (ctypes.c_uint32 * 8)(), (ctypes.c_uint32 * 8)()  # an fenv_t ends with MXCSR
    libm.fegetenv(usual), libm.fegetenv(flushing)
    flushing[-1] |= 0x8040
    libm.fesetenv(flushing)
    try:
        with np.errstate(all="ignore"):
            wrong = verdict_on(np.add(*inputs), recipe, reduced=2).wrong
        still_flushes = np.float64(5e-324) * 2 == 0
    finally:
        libm.fesetenv(usual)
    assert wrong > 100
    assert still_flushes


def test_the_generator_in_python_is_the_checkers():
    formulas = set()
    for dtype, op, data in PRINTED:
        if not (recipe := make_recipe(dtype, op, 70, data)).first_field:
            exec(python_generator(recipe, SEED), names := {"np": np})
            indices = np.arange(FIRST * recipe.scalars, (FIRST + 99) * recipe.scalars, dtype=np.uint64)
            bits = names["input_bits"](np.uint64([41]), indices, np.uint64([ITERATION])).astype(f"uint{recipe.width}")
            assert bits.tobytes() == made(dtype, recipe, 99, rank=41).tobytes(), (dtype, op, data)
            formulas.add(recipe.formula)
    assert formulas == set(Formula) - {Formula.LOSER, Formula.IDLE}


def test_the_generator_in_c_is_the_checkers(tmp_path):
    """One of each formula, width and way to store it."""
    recipes = {(dtype, op, data): make_recipe(dtype, op, 70, data) for dtype, op, data in PRINTED}
    has_c_type = {kind: recipe for kind, recipe in recipes.items() if kind[0] in MPI_DTYPES and kind[0] != "bfloat16"}
    chosen = {(r.formula, r.width, r.scalars, r.first_field, r.second_field): kind for kind, r in has_c_type.items()}
    lines, calls = [f"#include <{name}.h>" for name in ("complex", "float", "stdint", "stdio", "string")], []
    for number, (dtype, op, data) in enumerate(chosen.values()):
        lines += [f"void print_{number}(void) {{", f"typedef {ELEMENTS[dtype].c_type} T;"]
        functions = c_values.functions(Case("mpi", "scan", 70, 1, dtype), recipes[dtype, op, data], SEED)
        lines += [line.removeprefix("static ") for line in functions]  # as GNU C's nested functions
        element = f"(T[]){{input(41, {FIRST} + i, {ITERATION})}}"
        lines.append(f"for (long i = 0; i < 99; i++) fwrite({element}, sizeof(T), 1, stdout); }}")
        calls.append(f"print_{number}();")
    (tmp_path / "inputs.c").write_text("\n".join([*lines, "int main(void) {", *calls, "}"]))
    subprocess.run(["gcc", "inputs.c", "-o", "inputs"], cwd=tmp_path, check=True)
    printed = subprocess.check_output(tmp_path / "inputs")
    for kind in chosen.values():
        values = np.frombuffer(printed, numpy_type(kind[0]), 99)
        assert verdict_on(values, recipes[kind], rank=41).wrong == 0, kind
        printed = printed[values.nbytes :]
