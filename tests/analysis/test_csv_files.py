import numpy as np
import pytest

from rankproof.analysis import csv_files
from rankproof.analysis.tables import FLAG, REAL, TEXT, WHOLE, make_table

VALUES = {
    TEXT: ["", "a", "b, c", 'say "d"', "e\nf", "µs"],
    WHOLE: [0, -3, 2**53, 17, None],
    REAL: [0.0, 0.1 + 0.2, 1e-4, 1e15, -2.0, 1e-5, 1e16, np.inf, None],
    FLAG: [True, False],
}


@pytest.mark.parametrize("seed", range(8))
def test_a_table_is_written_as_pandas_would(tmp_path, monkeypatch, seed):
    """In any order of columns that change in every row, seldom or never, with and without odd values."""
    rng, columns, cells = np.random.default_rng(seed), {}, {}
    for name in map("c{}".format, range(30)):
        columns[name] = kind = str(rng.choice(list(VALUES)))
        values = VALUES[kind][: rng.choice([4, 9])]
        cells[name] = [values[place] for place in rng.integers(len(values), size=200).repeat(rng.choice([1, 37, 200]))]
    table = make_table(columns, [{name: cells[name][row] for name in columns} for row in range(200)])
    monkeypatch.setattr(csv_files, "_CHUNK_ROWS", 99)
    csv_files.write_table(table, columns, tmp_path / "table.csv")
    assert (tmp_path / "table.csv").read_bytes().decode() == table.to_csv(index=False, lineterminator="\r\n")
