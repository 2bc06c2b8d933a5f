"""The cohort file, as spreadsheets save it."""

import pytest

from regcore import InputError
from regcore.batch.cohort import read_cohort


def cohort(folder, text, encoding="utf-8"):
    (folder / "cohort.csv").write_text(text, encoding=encoding, newline="")
    return read_cohort(folder / "cohort.csv")


@pytest.mark.parametrize(
    "text",
    [
        "id,input,reference,Site\n007,scans/a.nii,3,Zürich\n1e3,b.nii,,x\n",
        "\ufeffID;Input;Reference;Site\r\n007;scans\\a.nii;3,0;Zürich\r\n;;;\r\n1e3;b.nii;;x\r\n",
        'Study list\n\nid\tinput\treference\tSite\t\n"007"\t scans/a.nii \t3.0\tZürich\t\n1e3\tb.nii\t\tx',
        "sep=;\nSite;reference;input;id\nZürich;3;scans/a.nii;007\nx;;b.nii;1e3\n",
    ],
)
def test_every_spelling_reads_alike(tmp_path, text):
    read = [(row.id, row.input, row.labels, row.reference_frame(), row.others) for row in cohort(tmp_path, text)]
    assert read == [
        ("007", tmp_path / "scans/a.nii", None, 3, {"Site": "Zürich"}),
        ("1e3", tmp_path / "b.nii", None, None, {"Site": "x"}),
    ]


@pytest.mark.parametrize("name", ["../up", "/root", "a/b", "a\\b", "..", ".", "C:x", "Results.csv", "x" * 300])
def test_an_id_must_name_a_folder_of_its_own(tmp_path, name):
    with pytest.raises(InputError, match="line 3: the id"):
        cohort(tmp_path, f"id,input\nfine,a.nii\n{name},b.nii\n")


def test_ids_that_share_a_folder_on_some_systems_repeat(tmp_path):
    with pytest.raises(InputError, match="line 4: the id 'AB' repeats that of line 2"):
        cohort(tmp_path, "id,input\nab,a.nii\n7,b.nii\nAB,c.nii\n007,d.nii\n")


@pytest.mark.parametrize(
    ("text", "encoding", "message"),
    [
        ("name,file\na,b\n", "utf-8", "no header row with the columns id and input"),
        ("id,input\n", "utf-8", "lists 0 subjects"),
        ("id,input\nZürich,a.nii\n", "cp1252", "CSV UTF-8"),
    ],
)
def test_a_file_that_cannot_be_run_says_why(tmp_path, text, encoding, message):
    with pytest.raises(InputError, match=message):
        cohort(tmp_path, text, encoding)
