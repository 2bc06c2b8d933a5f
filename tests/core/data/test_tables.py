import csv

import numpy as np
from hypothesis import given, strategies as st

from regcore import write_table
from regcore.data.tables import typed_cell, written_cell


@given(st.sampled_from("=+-@"), st.text("A1(),\"' \n", max_size=8))
def test_no_cell_runs_as_a_formula(tmp_path, first, rest):
    write_table(tmp_path / "t.csv", {"text": [f"{first}A{rest}"], "number": [-1.5]})
    with (tmp_path / "t.csv").open(newline="") as file:
        assert list(csv.reader(file))[1] == [f"'{first}A{rest}", "-1.5"]
    assert typed_cell(written_cell(f"{first}A{rest}")) == f"{first}A{rest}"


@given(st.lists(st.text('a,"% \r\né') | st.none() | st.floats() | st.integers() | st.booleans(), max_size=5))
def test_a_csv_reader_gets_back_what_is_written(tmp_path, values):
    table = {'a,"%s"': values, "count": np.arange(len(values)), "third": np.arange(len(values), dtype="f4") / 3}
    for columns in (table, {"alone": values}):
        write_table(tmp_path / "t.csv", columns)
        with (tmp_path / "t.csv").open(newline="", encoding="utf-8") as file:
            header, *rows = csv.reader(file)
        assert header == list(columns)
        for row, given_row in zip(rows, zip(*columns.values(), strict=True), strict=True):
            assert row == ["" if value is None else str(written_cell(value)) for value in given_row]
