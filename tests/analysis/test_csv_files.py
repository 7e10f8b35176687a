import csv

import numpy as np
import pandas as pd
import pytest

from rankproof.analysis.csv_files import read_table, write_table
from rankproof.analysis.tables import FLAG, REAL, TEXT, WHOLE, make_table

FORMULAS = ["=1+1", " +SUM(A1)", "-x", "@cmd", "\tx", "\rx", "'quoted"]
VALUES = {
    TEXT: ["", "a", "b, c", 'say "d"', "e\nf", "g\r\nh", "µs", "NULL", "nan", "007", "-1.5", "# a", " b ", *FORMULAS],
    WHOLE: [0, -3, 2**53 + 1, 17, None],
    REAL: [0.0, 0.1 + 0.2, 1e-4, 1e15, -2.0, 1e-5, 1e16, np.inf, None],
    FLAG: [True, False],
}


def spreadsheet_cells(path):
    with path.open(encoding="utf-8", newline="") as file:
        return list(csv.reader(file))


@pytest.mark.parametrize("rows", [0, 1, 300, 5000])
def test_a_table_reads_back_as_it_was(tmp_path, rows, monkeypatch):
    monkeypatch.setenv("SLURM_MEM_PER_NODE", "0")  # a whole node, which DuckDB would take for no memory
    rng, columns = np.random.default_rng(rows), {f"{kind}@{n}": kind for kind in VALUES for n in range(3)}
    cells = [
        {name: VALUES[kind][rng.integers(len(VALUES[kind]))] for name, kind in columns.items()} for _ in range(rows)
    ]
    table = make_table(columns, pd.DataFrame(cells, dtype=object))
    path = tmp_path / "it's a [table]*.csv"
    write_table(table, columns, path)
    pd.testing.assert_frame_equal(read_table(path, columns), table)
    assert path.read_bytes().startswith(",".join(columns).encode() + b"\r\n")


def test_cells_are_spelt_as_the_format_says(tmp_path):
    columns = {"text": TEXT, "empty": TEXT, "whole": WHOLE, "real": REAL, "flag": FLAG}
    rows = [{"text": "a", "whole": 3, "real": 2.0, "flag": True}, {}]
    write_table(make_table(columns, rows), columns, tmp_path / "table.csv")
    assert (tmp_path / "table.csv").read_bytes() == b"text,empty,whole,real,flag\r\na,,3,2.0,True\r\n,,,,False\r\n"


def test_a_spreadsheet_runs_no_text_as_a_formula(tmp_path):
    table = make_table({"text": TEXT}, [{"text": text} for text in [*FORMULAS, "-1.5"]])
    write_table(table, {"text": TEXT}, tmp_path / "table.csv")
    assert spreadsheet_cells(tmp_path / "table.csv")[1:] == [*([f"'{text}"] for text in FORMULAS), ["-1.5"]]


def test_a_table_that_cannot_be_written_is_an_os_error(tmp_path):
    with pytest.raises(OSError, match="missing"):
        write_table(make_table({"text": TEXT}), {"text": TEXT}, tmp_path / "missing/table.csv")
