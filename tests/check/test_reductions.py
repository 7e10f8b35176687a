"""A right reduction passes in any order and precision, and a rank dropped or counted twice does not."""

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from rankproof.model.calls.dtypes import DATA_KINDS, DTYPES, OPS, is_float
from rankproof.programs.recipes import make_recipe
from tests.check.simulation import COMBINE, MOST_RANKS, REDUCED, World, cover, decode, encode, rounded

WORDS = st.integers(0, 2**64 - 1)
FIRSTS = st.sampled_from([0, 4090, 2**16 - 3, 2**31 - 5, 2**32 - 5, 2**50 + 1])
RANK_COUNTS = (1, 2, 3, 7, 8, 64, 127, 129, 255, 1000, 1024)
SMALLEST_NORMAL = {"float16": 2.0**-14, "bfloat16": 2.0**-126, "float32": 2.0**-126, "float64": 2.0**-1022}

every_kind = pytest.mark.parametrize("kind", DATA_KINDS)
every_dtype = pytest.mark.parametrize("dtype", DTYPES)
every_op = pytest.mark.parametrize("op", OPS)


def assert_ordinary(values, dtype):
    if is_float(dtype):
        assert np.isfinite(values).all()
        assert np.where(values == 0, ~np.signbit(values), np.abs(values) >= SMALLEST_NORMAL[dtype]).all()


def assert_no_false_alarm(world, seed):
    dtype, inputs = world.dtype, world.inputs()
    shuffled = np.random.default_rng(seed).permutation(inputs)
    wider = ("float32", "float64") if is_float(dtype) else ("int64",)
    results = [world.bits()]
    for scale_first in (False, True) if world.op == "avg" and is_float(dtype) else (False,):
        ways = {"scale_first": scale_first}
        results.append(world.reduce(shuffled, watch=lambda partial: assert_ordinary(partial, dtype), **ways))
        results.append(world.reduce(shuffled, tree=False, **ways))
        results += [world.reduce(shuffled, precision, **ways) for precision in wider if dtype != "float64"]
    for result in results:
        assert_ordinary(decode(result, dtype), dtype)
        assert world.verify(result).wrong == 0
    if not is_float(dtype) and world.op in ("sum", "avg", "prod"):
        # The worst subset of the ranks does not overflow.
        exact = inputs.astype(object)
        one_sided = [abs((exact * side).sum(0)) for side in (inputs > 0, inputs < 0)]
        assert np.max(abs(exact).prod(0) if world.op == "prod" else one_sided) <= np.iinfo(dtype).max
    assert world.verify(world.bits(poison=True)).wrong == world.count


@every_kind
@every_dtype
@every_op
def test_no_false_alarm_at_the_edges_of_each_type(kind, dtype, op):
    for ranks in RANK_COUNTS:
        assert_no_false_alarm(World(dtype, op, ranks, 40, kind=kind, seed=ranks), ranks)


@settings(max_examples=80)
@given(
    st.sampled_from(DATA_KINDS),
    st.sampled_from(DTYPES),
    st.sampled_from(OPS),
    st.integers(1, 16) | st.integers(1, 1024),
    FIRSTS,
    WORDS,
    WORDS,
)
def test_no_false_alarm_anywhere(kind, dtype, op, ranks, first, seed, iteration):
    assert_no_false_alarm(World(dtype, op, ranks, 24, first, kind=kind, seed=seed, iteration=iteration), seed)


def without_each_row(rows, op):
    """Row r is the reduction of all rows but r."""
    combine = COMBINE[op]
    before, after = combine.accumulate(rows, dtype=rows.dtype), combine.accumulate(rows[::-1], dtype=rows.dtype)[::-1]
    return np.concatenate([after[1:2], combine(before[:-2], after[2:]), before[-2:-1]])


def unseen_faults(dtype, op, ranks, count, kind="exact", start=0):
    """The faults that survive as many iterations as the checker asks for."""
    # A random reference draws every rank's data again, so there a large world is only sampled.
    suspects = range(ranks) if kind == "exact" or ranks < 20 else (0, 1, ranks // 2, ranks - 1)
    unseen = {(fault, rank) for fault in range(1 if op in ("min", "max") else 2) for rank in suspects}
    needed = cover(dtype, op, ranks, count, kind)
    for iteration in range(start, start + needed):
        world = World(dtype, op, ranks, count, 2**32, kind=kind, seed=ranks, iteration=iteration)
        rows = world.inputs().astype(np.float64 if is_float(dtype) else dtype)
        with np.errstate(over="ignore"):
            twice = COMBINE[op](COMBINE[op].reduce(rows, dtype=rows.dtype), rows)
            results = [world.finish(totals) for totals in (without_each_row(rows, op), twice)]
        right = world.bits()
        differs = [(result != right).any(1) for result in results]
        unseen -= {(f, r) for f, r in unseen if differs[f][r] and world.verify(results[f][r]).wrong}
        if not unseen:
            break
    return unseen


@every_kind
@every_dtype
@every_op
def test_every_rank_dropped_or_counted_twice_is_caught(kind, dtype, op):
    shapes = [(2, 1), (3, 1), (7, 2), (8, 1), (17, 1), (100, 7), (255, 60), (1023, 200), (1024, 200)]
    seeing = [shape for shape in shapes if make_recipe(dtype, op, shape[0], kind).sees_dropped_rank]
    assert seeing[:3] == shapes[:3]
    for ranks, count in seeing:
        assert not unseen_faults(dtype, op, ranks, count, kind, start=ranks)


@every_dtype
@every_op
def test_exact_data_holds_on_the_most_ranks(dtype, op):
    """Of the rank counts, only a float avg tells those that are powers of two from the others."""
    for ranks in (MOST_RANKS, MOST_RANKS - 1) if op == "avg" and is_float(dtype) else (MOST_RANKS,):
        world = World(dtype, op, ranks, 12, 2**16 - 6, seed=ranks)
        assert_no_false_alarm(world, 0)
        if world.recipe.sees_dropped_rank:
            for rank in (0, 1024, 9999, ranks - 1):
                assert_one_rank_counts(dtype, op, ranks, rank)


def assert_one_rank_counts(dtype, op, ranks, rank):
    """Works from the right result and the rank's input, since all inputs of so many elements would take long."""
    world = World(dtype, op, ranks, ranks, 2**16 - 5000, seed=rank)
    assert cover(dtype, op, ranks, world.count) == 1
    own, right = (decode(world.bits(source), dtype) for source in (rank, REDUCED))
    if op in ("min", "max"):
        (index, *_) = np.flatnonzero(own == right)
        for other in (rank - 1) % ranks, (rank + 1) % ranks, (rank + 1024) % ranks:
            assert decode(world.bits(other), dtype)[index] != right[index]
        return
    own, right = (values.astype(np.float64 if is_float(dtype) else np.int64) for values in (own, right))
    if op == "prod":
        assert (abs(own) > 1).any() or (abs(own) < 1).any()
    elif op == "avg" and not is_float(dtype):
        assert (abs(own) >= ranks).any()
    else:
        share = own / ranks if op == "avg" else own
        assert all(world.verify(encode(result, dtype)).wrong for result in (right - share, right + share))


@pytest.mark.parametrize("ranks", [1025, 12289, MOST_RANKS - 1, MOST_RANKS])
def test_the_turn_of_every_index_falls_to_the_right_rank(ranks):
    world = World("int64", "max", ranks, 2**17, seed=1)
    for rank in (0, ranks // 2, ranks - 1):
        wins = np.flatnonzero(world.bits(rank) == world.bits())
        assert wins[0] < ranks
        assert wins.tolist() == list(range(wins[0], world.count, ranks))


@pytest.mark.parametrize(("dtype", "op"), [("float16", "avg"), ("float16", "prod"), ("int32", "avg"), ("int8", "max")])
def test_random_data_raises_no_false_alarm_on_the_most_ranks(dtype, op):
    assert_no_false_alarm(World(dtype, op, MOST_RANKS, 4, kind="random"), 0)


@pytest.mark.parametrize(
    ("dtype", "op", "ranks", "iterations"),
    [
        ("int8", "sum", 1024, 16),
        ("int8", "prod", 1024, 256),
        ("int8", "avg", 127, 127),
        ("uint8", "avg", 200, 200),
        ("bfloat16", "sum", 1024, 8),
        ("bfloat16", "prod", 1024, 9),
        ("bfloat16", "avg", 1023, 171),
        ("bfloat16", "max", 300, 300),
        ("float16", "sum", 1024, 1),
        ("float32", "avg", 1023, 1),
    ],
)
def test_one_element_is_enough(dtype, op, ranks, iterations):
    assert cover(dtype, op, ranks, 1) == iterations
    assert not unseen_faults(dtype, op, ranks, 1, start=5)


def test_more_elements_need_fewer_iterations():
    needed = {count: cover("float32", "max", 1024, count) for count in (1, 2, 10, 100, 512, 1023, 1024)}
    assert list(needed.values()) == sorted(needed.values(), reverse=True)
    assert all(iterations * count >= 1024 for count, iterations in needed.items())
    assert (needed[1], needed[1024]) == (1024, 1)


def test_exact_data_is_blind_only_where_an_8_bit_average_must_be_zero():
    blind = {
        (dtype, op, ranks)
        for dtype in DTYPES
        for op in ("", *OPS)
        for ranks in (127, 128, 255, 256)
        if not make_recipe(dtype, op, ranks).sees_dropped_rank
    }
    assert blind == {("int8", "avg", 128), ("int8", "avg", 255), ("int8", "avg", 256), ("uint8", "avg", 256)}


@pytest.mark.parametrize(("dtype", "most"), [("bfloat16", 8), ("float16", 22), ("float32", 2048), ("float64", 2100)])
def test_random_sums_admit_when_the_bound_hides_a_rank(dtype, most):
    seeing = [n for n in range(1, 2101) if make_recipe(dtype, "sum", n, "random").sees_dropped_rank]
    assert seeing == list(range(1, most + 1))


@pytest.mark.parametrize(
    ("dtype", "narrower"),
    [
        ("float64", "float32"),
        ("float32", "float16"),
        ("float16", "bfloat16"),
        ("int32", "float32"),
        ("int64", "float64"),
    ],
)
@every_op
@pytest.mark.parametrize("ranks", [2, 8, 1024])
def test_too_narrow_an_accumulator_is_caught(dtype, narrower, op, ranks):
    world = World(dtype, op, ranks, 200)
    with np.errstate(all="ignore"):
        # Even if all that it narrows is the result.
        total = rounded(COMBINE[op].reduce(world.inputs().astype("f8" if is_float(dtype) else "i8")), narrower)
        assert world.verify(world.finish(total)).wrong > 0


@every_dtype
@pytest.mark.parametrize("op", ["sum", "prod", "avg"])
def test_one_rank_in_place_of_another_is_caught(dtype, op):
    world = World(dtype, op, 8, 200)
    inputs = world.inputs()
    for rank in range(8):
        with np.errstate(over="ignore"):
            assert world.verify(world.reduce(inputs[[rank - 1 if r == rank else r for r in range(8)]])).wrong > 0


@pytest.mark.parametrize("dtype", ["int8", "int32", "int64"])
def test_an_integer_average_must_divide_last_and_toward_zero(dtype):
    world = World(dtype, "avg", 3, 200)
    inputs = world.inputs()
    assert world.verify(inputs.sum(0, dtype=dtype) // 3).wrong > 0
    assert world.verify((np.sign(inputs) * (abs(inputs) // 3)).sum(0, dtype=dtype)).wrong > 0
