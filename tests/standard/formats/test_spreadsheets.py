import numpy as np
import pytest
from hypothesis import given, strategies as st

from regcore import InputError, read_table

CLEAN = "id,input,size\n007,Köln/x.nii,2\n1e3,b.nii,\n"
ROWS = [{"id": "007", "input": "Köln/x.nii", "size": "2"}, {"id": "1e3", "input": "b.nii", "size": ""}]


def read(tmp_path, text, encoding="utf-8"):
    (tmp_path / "a.csv").write_bytes(text.encode(encoding))
    return read_table(tmp_path / "a.csv", lambda keys: "id" in keys, "the column id")


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16", "cp1252"])
@pytest.mark.parametrize(
    "text",
    [
        CLEAN.replace("\n", "\r\n"),
        CLEAN.replace("\n", "\r").replace(",", "\t"),
        "sep=;\n" + CLEAN.replace(",", ";"),
        "\n".join(";".join(f'"{cell}"' for cell in line.split(",")) for line in CLEAN.splitlines()),
        "Study 4, second year,,\n,,,\n" + CLEAN.replace("\n", ",,\n\n"),
        CLEAN.replace("id,input", '"ID" , Input'),
        CLEAN + "Total,,2\n",
    ],
)
def test_a_table_reads_as_a_spreadsheet_saves_it(tmp_path, text, encoding):
    table = read(tmp_path, text, encoding)
    assert list(table.rows.values()) == ROWS
    assert table.notes == (("Line 4 of the table is a total, and is left out.",) if "Total" in text else ())


def test_only_a_row_of_numbers_is_a_total(tmp_path):
    assert read(tmp_path, CLEAN + "total,c.nii,2\n").rows[4]["input"] == "c.nii"


def test_a_cell_may_have_several_lines(tmp_path):
    rows = read(tmp_path, 'id,input,note\n1,a,"poor,\nrepeated"\n2,b,12" coil').rows
    assert {line: row["note"] for line, row in rows.items()} == {2: "poor,\nrepeated", 4: '12" coil'}


@given(notes=st.lists(st.sampled_from(["ok", '"open', 'shut"', '"both"', '"', ""]), min_size=1, max_size=5))
def test_a_broken_quote_never_drops_a_row(tmp_path, notes):
    try:
        rows = read(tmp_path, "id,input,note\n" + "".join(f"{n},a,{note}\n" for n, note in enumerate(notes))).rows
    except InputError as error:
        first = min(n for n, note in enumerate(notes) if note in ('"', '"open'))
        assert f"line {2 + first} opens" in str(error)
    else:
        assert len(rows) == len(notes)


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("Study\nsubject;file\n1;a", "the column id; its columns seem to be 'subject, file'"),
        ("id,input\n1,a,b", "line 2 has more"),
        ("id,input,ID", "two columns"),
        ('id,note\n1,"poor\n' + "2,ok\n" * 50_000, "line 2 opens a quote"),
    ],
    ids=range(4),
)
def test_an_ambiguous_table_names_the_cause(tmp_path, text, message):
    with pytest.raises(InputError, match=message):
        read(tmp_path, text)


@pytest.mark.parametrize(
    ("cells", "values"),
    [
        (["1,234.5", "−1.234,5", "1 234", "1'234.5", "1,234,567"], [1234.5, -1234.5, 1234, 1234.5, 1234567]),
        (["1,234", "0,5"], [1.234, 0.5]),
        (["1.234", "5.678"], [1.234, 5.678]),
    ],
)
def test_numbers_may_have_either_decimal_mark_and_grouped_thousands(tmp_path, cells, values):
    table = read(tmp_path, "id;size\n" + "".join(f"a;{cell}\n" for cell in cells))
    np.testing.assert_allclose(table.numbers(["size"], plausible=3000)[:, 0], values)


@pytest.mark.parametrize("cells", [("600", "1.200"), ("600", "1,200"), ("0.5", "1,200"), ("0,5", "1.200")])
def test_a_mark_that_may_group_thousands_is_refused(tmp_path, cells):
    with pytest.raises(InputError, match=r"line 3: size: .* decimals or thousands; write 1200 or"):
        read(tmp_path, "id;size\na;{}\nb;{}".format(*cells)).numbers(["size"])
