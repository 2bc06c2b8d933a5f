import csv

import pytest
from hypothesis import given
from hypothesis import strategies as st

from regcore import InputError, write_table
from regcore.batch.cohort import read_cohort

CLEAN = "id,input,labels,reference,Site\n007,a/x.nii,a/y.nii,2,Köln\n1e3,b.nii,,,\n"


def cohort(tmp_path, text):
    (tmp_path / "cohort.csv").write_text(text, encoding="utf-8", newline="")
    return read_cohort(tmp_path / "cohort.csv")


@pytest.mark.parametrize(
    "text",
    [
        CLEAN,
        "\ufeff" + CLEAN.replace("\n", "\r\n"),
        CLEAN.replace(",", "\t"),
        "sep=;\n" + CLEAN.replace(",", ";").replace(";2;", ";2,0;"),
        "Study 4, second year,,\n,,,\n" + CLEAN.replace("\n", ",,\n\n"),
        CLEAN.replace("id,input", "ID , Input").replace("/", "\\"),
    ],
)
def test_a_cohort_reads_as_a_spreadsheet_saves_it(tmp_path, text):
    first, second = cohort(tmp_path, text)
    assert (first.id, first.input, first.labels) == ("007", tmp_path / "a/x.nii", tmp_path / "a/y.nii")
    assert (first.reference_frame(), first.others) == (2, {"Site": "Köln"})
    assert (second.id, second.labels, second.reference_frame()) == ("1e3", None, None)


@pytest.mark.parametrize("name", ["../x", "/x", "a\\b", "..", "", "C:x", "results.csv", "007", "1E3", "x" * 300])
def test_an_id_that_is_no_folder_of_its_own_is_refused(tmp_path, name):
    with pytest.raises(InputError, match="line 4: the id"):
        cohort(tmp_path, f"{CLEAN}{name},c.nii\n")


@pytest.mark.parametrize(
    ("text", "message"),
    [("id,file\n1,a", "columns id and input"), ("id,input\n1,a,b", "line 2 has more"), ("id,input,ID", "two columns")],
)
def test_an_ambiguous_table_names_the_cause(tmp_path, text, message):
    with pytest.raises(InputError, match=message):
        cohort(tmp_path, text)


@given(st.sampled_from("=+-@"), st.text("A1(),\"' \n", max_size=8))
def test_no_cell_runs_as_a_formula(tmp_path, first, rest):
    write_table(tmp_path / "t.csv", {"text": [f"{first}A{rest}"], "number": [-1.5]})
    with (tmp_path / "t.csv").open(newline="") as file:
        assert list(csv.reader(file))[1] == [f"'{first}A{rest}", "-1.5"]
