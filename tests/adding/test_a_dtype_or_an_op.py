"""The Python and C tables agree, and a row without code of its own stops the build."""

import re
import shutil

import pytest

from rankproof.model.calls.dtypes import DTYPE_TABLE, OPS
from rankproof.model.calls.elements import EVERY_OP
from rankproof.model.common.paths import KERNELS
from rankproof.native import abi
from rankproof.programs.recipes import Formula, Recipe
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


def test_the_checker_numbers_its_ops_formulas_and_constants_as_python_does():
    header = (KERNELS / "include/rankproof/check.h").read_text()

    def names_in(c_type):
        [body] = re.findall(rf"{{([^{{]*)}} {c_type};", header)
        return [name.lower() for name in re.findall(r"(?:RP_JOIN_|RP_)?(\w+)\s*(?:[,;]|$)", body)]

    assert names_in("rp_join") == ["none", *EVERY_OP]
    assert names_in("rp_formula") == [formula.name.lower() for formula in Formula]
    assert names_in("rp_recipe") == list(Recipe._fields)


@pytest.mark.parametrize(
    ("source", "complaints"),
    [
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
