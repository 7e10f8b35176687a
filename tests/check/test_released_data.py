"""A seed's data for up to 1,024 ranks is that of the first release, whose checker gave these digests."""

import hashlib
from itertools import product

import pytest

from rankproof.model.dtypes import OPS
from rankproof.model.layout import REDUCED
from tests.check.simulation import World

DIGESTS = {
    ("exact", "int8"): "0f3857182341a51a",
    ("exact", "uint8"): "ab62977079cf8c1e",
    ("exact", "int32"): "fcf8e4c644c20f76",
    ("exact", "int64"): "5fa9afcb49b3237a",
    ("exact", "float16"): "9a2d2460c7dcfa86",
    ("exact", "bfloat16"): "b2636bb5ff728c51",
    ("exact", "float32"): "43bd9652b12315be",
    ("exact", "float64"): "afe6b42d166ff381",
    ("random", "int8"): "dc6b5664b33404e6",
    ("random", "uint8"): "d8b724017234bd83",
    ("random", "int32"): "40c5c5b6bbe4084b",
    ("random", "int64"): "ed7e7e0ba9a8111e",
    ("random", "float16"): "d105791d44dda2c2",
    ("random", "bfloat16"): "75551a0bf0dd1ca9",
    ("random", "float32"): "a91a13a0f56e4282",
    ("random", "float64"): "99b26eb604face2d",
}


def digest_of(kind, dtype):
    digest = hashlib.sha256()
    for op, ranks in product(("", *OPS), (1, 2, 3, 8, 70, 1000, 1024)):
        count = 40 if kind == "random" and ranks > 8 else 4500
        world = World(dtype, op, ranks, count, 2**32 - count + 21, kind=kind, seed=ranks, iteration=ranks + 3)
        for source in (0, ranks // 2, ranks - 1, *[REDUCED] * bool(op)):
            digest.update(world.bits(source))
    return digest.hexdigest()[:16]


@pytest.mark.parametrize(("kind", "dtype"), DIGESTS)
def test_the_data_has_not_changed(kind, dtype):
    assert digest_of(kind, dtype) == DIGESTS[kind, dtype]
