"""The cohort file, as spreadsheets save it."""

import pytest

from regcore import InputError
from regcore_cohort.cohort import read_cohort


def cohort(folder, text, encoding="utf-8"):
    (folder / "cohort.csv").write_text(text, encoding=encoding, newline="")
    return read_cohort(folder / "cohort.csv")


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16", "cp1252"])
@pytest.mark.parametrize(
    "text",
    [
        "id,input,reference,Site\n007,scans/a.nii,3,Zürich\n1e3,b.nii,,x\n",
        "ID;Input;Reference;Site\r\n007;scans\\a.nii;3,0;Zürich\r\n;;;\r\n1e3;b.nii;;x\r\nTotal;2;;\r\n",
        'Study list\n\nid\tinput\treference\tSite\t\n"007"\t scans/a.nii \t3.0\tZürich\t\n1e3\tb.nii\t\tx',
        "sep=;\nSite;Reference frame;input;id\nZürich;3;scans/a.nii;007\nx;;b.nii;1e3\n",
    ],
)
def test_every_spelling_reads_alike(tmp_path, text, encoding):
    read = [
        (row.id, row.inputs, row.options().get("reference"), row.others) for row in cohort(tmp_path, text, encoding)
    ]
    assert read == [
        ("007", (tmp_path / "scans/a.nii",), 3, {"Site": "Zürich"}),
        ("1e3", (tmp_path / "b.nii",), None, {"Site": "x"}),
    ]


def test_any_option_of_run_is_a_column(tmp_path):
    (subject,) = cohort(
        tmp_path,
        "id,input,input_2,labels_file,segments,series,sequence,seed,threads,device,stages.a.on,set,age.years\n"
        '1,a.nii,b.nii,l.nii,s.nii,"7,9",steam,4,2,CPU,TRUE,"interpolation=cubic; stages.a.levels=[2, 1]",61\n',
    )
    assert subject.inputs == (tmp_path / "a.nii", tmp_path / "b.nii")
    assert subject.others == {"age.years": "61"}
    changes = {"stages.a.on": True, "interpolation": "cubic", "stages.a.levels": [2, 1]}
    assert subject.options() == {
        "labels": tmp_path / "l.nii",
        "segments": tmp_path / "s.nii",
        "seed": 4,
        "threads": 2,
        "device": "cpu",
        "overrides": {"readers.dicom.series": "7,9", "readers.dicom.sequence": "steam", **changes},
    }


@pytest.mark.parametrize(
    ("name", "meant"),
    [("label", "labels"), ("Mask", "labels"), ("lables", "labels"), ("ref", "reference"), ("refrence", "reference")],
)
def test_a_column_that_may_be_an_option_is_refused_by_name(tmp_path, name, meant):
    with pytest.raises(InputError, match=f"the column '{name}' may mean '{meant}'"):
        cohort(tmp_path, f"id,input,{name}\n1,a.nii,2\n")


def test_other_columns_pass_through(tmp_path):
    (subject,) = cohort(tmp_path, "id,input,labels,label,reference_ef,speed,sex\n1,a.nii,,HCM,55,1,f\n")
    assert list(subject.others) == ["label", "reference_ef", "speed", "sex"]


@pytest.mark.parametrize(
    "name", ["../up", "/root", "a/b", "a\\b", "..", ".", "C:x", "Results.csv", "figures", "x" * 300]
)
def test_an_id_must_name_a_folder_of_its_own(tmp_path, name):
    with pytest.raises(InputError, match="line 3: the id"):
        cohort(tmp_path, f"id,input\nfine,a.nii\n{name},b.nii\n")


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("name,file\na,b\n", "no header row with the columns id and input"),
        ("id,input\n", "lists 0 subjects"),
        ("id,input\nab,a.nii\n7,b.nii\nAB,c.nii\n007,d.nii\n", "line 4: the id 'AB' repeats that of line 2"),
        ('id,input,note\n1,a.nii,"poor\n2,b.nii,ok\n', "line 2 opens a quote"),
        ("id,input\n1,a.nii\nTotal,1 subject\n", "a row named 'Total'"),
        ("id,input,reference,ref_frame\n1,a.nii,1,2\n", "both give the reference"),
    ],
)
def test_a_file_that_cannot_be_run_says_why(tmp_path, text, message):
    with pytest.raises(InputError, match=message):
        cohort(tmp_path, text)


def test_a_path_is_found_however_its_accents_are_composed(tmp_path):
    (tmp_path / "M\u00fcller.nii").touch()
    assert cohort(tmp_path, "id,input\n1,Mu\u0308ller.nii\n")[0].inputs[0].exists()
