"""The Python and C tables agree, and a row without code of its own stops the build."""

import re
import shutil

import numpy as np
import pytest

from rankproof.model.dtypes import DTYPE_TABLE, DTYPES, OPS
from rankproof.model.paths import KERNELS
from rankproof.native import abi
from rankproof.worker.values import combine, decode, encode, neutral
from tests.support import finish, start

PRINT_TABLES = """
#include <stdio.h>
#include "rankproof/types.h"
#define DTYPE(name, bytes, digits, bias, sign) printf(#name " %d %d %d %d\\n", name, bytes, digits, bias != 0);
#define OP(name) printf(#name " %d\\n", name);
int main(void) { RP_DTYPES(DTYPE) RP_OPS(OP) }
"""


def test_c_and_python_have_the_same_rows(tmp_path):
    (tmp_path / "tables.c").write_text(PRINT_TABLES)
    built = finish(start("c++", "-xc", f"-I{KERNELS / 'include'}", "tables.c", "-o", "tables", cwd=tmp_path))
    assert built.returncode == 0, built.stdout
    dtypes = [
        f"RP_{name.upper()} {abi.DTYPE_CODES[name]} {row.itemsize} {row.digits} {row.is_float:d}"
        for name, row in DTYPE_TABLE.items()
    ]
    ops = [f"RP_{name.upper()} {abi.OP_CODES[name]}" for name in OPS]
    assert finish(start(tmp_path / "tables")).stdout.splitlines() == dtypes + ops


@pytest.mark.parametrize("dtype", DTYPES)
def test_each_op_has_a_neutral_input_in(dtype):
    values = decode(encode(np.array([0, 1, 100]), dtype), dtype)
    assert len(encode(values, dtype)) == 3 * DTYPE_TABLE[dtype].itemsize
    for op in OPS:
        assert combine(op)(values, np.full_like(values, neutral(op, dtype))).tolist() == [0, 1, 100]


@pytest.mark.parametrize(
    ("source", "complaints"),
    [
        ("check/exact.hpp", ["the checker needs code for RP_INT16", "RP_XOR. not handled in switch"]),
        ("host/vector_unit.cpp", ["each dtype needs a format", "each op needs a branch"]),
        ("cuda/peer/kernels.cu", ["each dtype needs a kernel", "each op needs a branch"]),
    ],
)
def test_rows_without_code_do_not_compile(tmp_path, source, complaints):
    header = shutil.copytree(KERNELS / "include", tmp_path / "include") / "rankproof/types.h"
    text = header.read_text()
    for table, row in (("RP_DTYPES", "ROW(RP_INT16, 2, 15, 0, 1)"), ("RP_OPS", "ROW(RP_XOR)")):
        text = re.sub(rf"#define {table}\(ROW\)(.*\\\n)*.*", rf"\g<0> {row}", text)
    header.write_text(text)
    includes = [f"-I{KERNELS / folder}" for folder in ("common", "cuda", "cuda/sim/include")]
    options = ["-xc++", "-std=c++17", "-fsyntax-only", "-Werror=switch", "-DVECTOR_UNIT=portable"]
    built = finish(start("c++", *options, f"-I{tmp_path / 'include'}", *includes, KERNELS / source))
    assert [complaint for complaint in complaints if not re.search(f"error.*{complaint}", built.stdout)] == []
