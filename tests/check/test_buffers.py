"""Faults in moving data are caught, and a value depends on nothing but its seed, iteration, source and index."""

import math

import numpy as np
import pytest
from hypothesis import assume, given
from hypothesis import strategies as st

from rankproof.model.calls.dtypes import DATA_KINDS, DTYPES, ITEMSIZE, OPS
from rankproof.native.checker import Span, make_data
from rankproof.native.kernels import KernelError
from rankproof.programs.recipes import make_recipe
from tests.check.simulation import MOST_RANKS, REDUCED, World, checker, decode

TILE = 4096

every_kind = pytest.mark.parametrize("kind", DATA_KINDS)
every_dtype = pytest.mark.parametrize("dtype", DTYPES)


@st.composite
def buffers(draw):
    """A world, and the source of a buffer that must be right bit for bit."""
    op, ranks = draw(st.sampled_from(("", *OPS))), draw(st.integers(1, 9))
    settings = {"kind": draw(st.sampled_from(DATA_KINDS)), "seed": draw(st.integers(0, 2**64 - 1))}
    count = draw(st.sampled_from([1, 2, 63, 64, 65, TILE - 1, TILE + 1]))
    first = draw(st.sampled_from([0, TILE - 2, 2**16 - 1, 2**31 - 1, 2**32 - 1]))
    world = World(draw(st.sampled_from(DTYPES)), op, ranks, count, first, **settings)
    source = draw(st.integers(REDUCED if op else 0, ranks - 1))
    assume(not world.verify(world.bits(source), source).digest)
    return world, source


@given(buffers(), st.data())
def test_every_flipped_bit_is_counted_and_the_first_is_found(buffer, data):
    world, source = buffer
    bits = world.bits(source)
    places = data.draw(st.sets(st.integers(0, world.count - 1) | st.just(world.count - 1), min_size=1, max_size=4))
    for place in places:
        bits[place] ^= bits.dtype.type(1 << data.draw(st.integers(0, 8 * bits.itemsize - 1)))
    verdict = world.verify(bits, source)
    assert (verdict.wrong, verdict.first_bad) == (len(places), min(places))


@given(buffers())
def test_poison_is_the_complement(buffer):
    world, source = buffer
    assert (world.bits(source, poison=True) == ~world.bits(source)).all()


@given(buffers(), st.data())
def test_a_part_of_a_span_has_the_values_of_the_whole(buffer, data):
    world, source = buffer
    whole, cut = world.bits(source), data.draw(st.integers(0, world.count))
    world.first, world.count = world.first + cut, world.count - cut
    assert (world.bits(source) == whole[cut:]).all()


@every_kind
@every_dtype
@pytest.mark.parametrize("op", ["", *OPS])
def test_stale_shifted_and_wrapped_data_is_caught(kind, dtype, op):
    source = REDUCED if op else 1

    def world(first=0, iteration=1, seed=0):
        return World(dtype, op, 3, 256, first, kind=kind, iteration=iteration, seed=seed)

    others = [world(iteration=0), world(iteration=3), world(seed=1)]
    others += [world(first) for first in (1, 2, 256, TILE, 2**16, 2**24, 2**31, 2**32)]
    for other in others:
        assert world().verify(other.bits(source), source).wrong > 100


@every_dtype
def test_even_one_exact_element_tells_ranks_and_iterations_apart(dtype):
    ranks = 256 if ITEMSIZE[dtype] == 1 else MOST_RANKS
    now, before = (World(dtype, "", ranks, 50, iteration=iteration).inputs() for iteration in (8, 7))
    assert all(len(np.unique(column)) == ranks for column in now.T)
    assert (now != before).all()


@pytest.mark.parametrize(("ranks", "count"), [(16, TILE), (1025, 1), (MOST_RANKS, 1)])
def test_no_two_ranks_share_a_random_tile(ranks, count):
    tiles = [World("int64", "", ranks, count, tile * TILE, kind="random").inputs() for tile in range(3)]
    values = np.sort(tiles, axis=None)
    assert (values[1:] != values[:-1]).all()


def test_random_terms_are_uniform():
    values = World("float32", "sum", 2, 100_000, kind="random").inputs().ravel()
    counts, _ = np.histogram(values, bins=10, range=(1, 2))
    assert counts.sum() == values.size
    assert counts == pytest.approx(values.size / 10, rel=0.03)


@every_kind
@pytest.mark.parametrize(("dtype", "op"), [("int8", ""), ("float32", "sum"), ("bfloat16", "avg"), ("int64", "prod")])
def test_nothing_depends_on_the_thread_count(kind, dtype, op):
    source, count = REDUCED if op else 2, 3 * 2**22 // ITEMSIZE[dtype] + 77
    worlds = [World(dtype, op, 3, count, 5, kind=kind, threads=threads) for threads in (1, 2, 3, 64)]
    bits = worlds[0].bits(source)
    assert all((world.bits(source) == bits).all() for world in worlds[1:])
    bad = [count // 3 + 1, count // 2, count - 1]
    bits[bad] = ~bits[bad]
    verdicts = [world.verify(bits, source) for world in worlds]
    assert len({bytes(verdict) for verdict in verdicts}) == 1
    assert (verdicts[0].wrong, verdicts[0].first_bad) == (3, bad[0])


@pytest.mark.parametrize("dtype", ["float16", "bfloat16", "float32", "float64"])
def test_a_last_bit_within_the_bound_shows_in_the_digest_and_the_worst_error(dtype):
    world = World(dtype, "sum", 5, 100, kind="random")
    right = world.bits()
    nudged = right.copy()
    nudged[99] += 1
    before, after = world.verify(right), world.verify(nudged)
    assert after.wrong == 0
    assert after.digest != before.digest
    reference = world.inputs().astype(np.float64).sum(0)
    assert after.worst_error == np.abs(decode(nudged, dtype) - reference).max()


@pytest.mark.parametrize("special", [math.nan, math.inf, -math.inf, 0.0])
def test_no_special_value_is_within_the_bound(special):
    world = World("float32", "sum", 3, 10, kind="random")
    bits = world.bits()
    bits.view(np.float32)[4] = special
    verdict = world.verify(bits)
    assert (verdict.wrong, verdict.first_bad) == (1, 4)


@pytest.mark.parametrize(
    ("op", "ranks", "span"),
    [
        ("sum", MOST_RANKS + 1, Span(0, 0, 0, 1)),
        ("sum", 2, Span(2, 0, 0, 1)),
        ("sum", 2, Span(0, 3, 0, 1)),
        ("", 2, Span(0, 2, 0, 1)),
        ("", 2, Span(0, 0, 2**64 - 1, 2)),
    ],
)
def test_bad_arguments_are_refused_and_nothing_is_written(op, ranks, span):
    room = np.zeros(4, np.int32)
    for call in (checker().fill, checker().poison, checker().verify):
        with pytest.raises(KernelError):
            call(make_data(make_recipe("int32", op, ranks)), span, room.ctypes.data)
    assert not room.any()
