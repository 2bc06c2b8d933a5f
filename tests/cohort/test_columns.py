"""The user's own columns and tables, and what may not be published."""

import pytest

from regcore import InputError
from regcore_cohort import collect, exclude
from regcore_cohort.privacy import identifying
from tests.cohort.people import batch, files_with, results, scan


@pytest.fixture
def out(tmp_path):
    for person in (1, 2):
        scan(tmp_path / f"scans/{person}/cine.nii", person)
    batch(tmp_path / "scans")
    return tmp_path / "study"


def add(out, text, **options):
    out.with_name("more.csv").write_text(text)
    collect(out, columns=out.with_name("more.csv"), **options)


def column(out, name):
    return [row.get(name) for row in results(out).values()]


@pytest.mark.parametrize(
    "name",
    [
        *("PatientName", "PATIENTNAME", "name", "Last name", "surname", "Nachname", "initials", "nom"),
        *(
            "MRN",
            "mrn_no",
            "PatientID",
            "patient id",
            "Hospital No.",
            "NHS number",
            "AccessionNumber",
            "StudyInstanceUID",
        ),
        *("DOB", "d.o.b.", "date_of_birth", "PatientBirthDate", "birthday", "Geburtsdatum", "StudyDate", "scan date"),
        *("e-mail", "Phone", "address", "postcode", "folder", "report_path", "input", "file"),
    ],
)
def test_a_column_is_known_by_its_name(name):
    assert identifying(name, ["1", "1"])


@pytest.mark.parametrize(
    "cells",
    [
        *(["reports/Doe.pdf", "x"], ["Jane Doe.txt"], ["scans/Doe", "scans/Roe"], ["Doe\\a"], ["../Doe"], ["~/Doe"]),
        *(["D:/Doe"], ["a/b/Doe", "none"], ["see scans/Doe_J", "fine", "fine"], ["Doe/"], ["IM1.DCM"]),
        *(["1961-02-03"], ["3/2/61"], ["03.02.1961"], ["3-Feb-61"], ["Feb 3, 1961"], ["19610203", "19700101"]),
        *(["Doe^Jane"], ["Doe, Jane", "Roe, Jo"], ["j@doe.org"], ["H1234567", "H7654321"], ["943 476 5919"]),
        ["Ann Doe", "Bo Roe", "Cy Poe", "Di Moe", "Ed Loe", "Flo Coe"],
    ],
)
def test_or_by_its_cells(cells):
    assert identifying("x", cells)


@pytest.mark.parametrize(
    ("name", "cells"),
    [
        *(("age", ["61", "55"]), ("sex", ["F", "M"]), ("bp", ["120/80", "135/90"]), ("birth_weight", ["3400"])),
        *(("group name", ["DCM", "HCM/DCM"]), ("site", ["St. Mary", "St. Mary"]), ("md", ["0.00111017", "1,2345678"])),
        *(("patient", ["yes", "yes", "no"]), ("lipid_profile", ["1"]), ("update", ["1"]), ("dose", ["5 mg/day"] * 2)),
        *(("bnp", ["35000", "120"]), ("diagnosis", ["Dilated cardiomyopathy", "Healthy control"]), ("hotel", ["1"])),
        ("hr", list(map(str, range(60, 80)))),
    ],
)
def test_ordinary_columns_pass(name, cells):
    assert identifying(name, cells) == ""


def test_no_source_of_columns_publishes_one_that_identifies(out, caplog):
    out.with_name("study-key.csv").write_text(
        "id,folder,PatientName,age\nsub-0001,1,Zyxwick,61\nsub-0002,2,Zyxwicks,55\n"
    )
    add(out, "id,folder,report,ward\nsub-0001,Zyxwick,reports/Zyxwick.pdf,123456\n")
    exclude(out, "sub-0002", reason="see /data/Zyxwick/scan")
    assert (files_with(out, "Zyxwick"), column(out, "age"), column(out, "ward")) == ([], ["61", "55"], [None, None])
    for said in ("'PatientName' (names)", "'report' (paths)", "'ward' (identifiers)"):
        assert said in caplog.text
    add(out, "id,ward\nsub-0001,123456\n", keep_columns=["Ward"])
    assert column(out, "ward") == ["123456", ""]
    out.with_name("cohort.csv").write_text("id,input,MRN\nsub-0001,scans/1/cine.nii,Zyxwick\n")
    batch(out.with_name("cohort.csv"))
    assert files_with(out, "Zyxwick") == []


def test_a_second_file_adds_to_the_first_and_the_latest_value_wins(out):
    key = out.with_name("study-key.csv")
    add(out, "id,dx,age\nsub-0001,a,61\nsub-0002,b,\n")
    add(out, "ID;DX;Age\nSUB-0002;;55\n")
    assert (column(out, "dx"), column(out, "age")) == (["a", "b"], ["61", "55"])
    key.write_text("id,folder,dx,site\nsub-0001,1,,x\nsub-0002,2,c,y\n")
    collect(out, group="site")
    assert (column(out, "dx"), column(out, "site")) == (["a", "c"], ["x", "y"])
    add(out, "id,dx\nsub-0002,d\n")
    batch(out.with_name("scans"))
    assert column(out, "dx") == ["a", "d"]
    key.write_text("id,folder\nsub-0001,1\nsub-0002,2\n")
    collect(out, group="")
    assert column(out, "site") == [None, None]


def test_a_column_from_each_folder_survives_collect(out):
    (out.parent / "scans/1/case.json").write_text('{"Diagnosis": "DCM", "name": "Zyxwick"}')
    batch(out.with_name("scans"), group="diagnosis")
    collect(out)
    assert (column(out, "diagnosis"), files_with(out, "Zyxwick")) == (["DCM", ""], [])


@pytest.mark.parametrize("typed", ["sub-002", "sub-0003", "sub_0002", "2", ""])
def test_a_mistyped_exclusion_stops_every_command(out, typed):
    (out / "excluded.csv").write_text(f"id,reason\n{typed},moved\n")
    scan(out.parent / "scans/3/cine.nii", 3)
    for command in (lambda: collect(out), lambda: batch(out.with_name("scans"))):
        with pytest.raises(InputError, match=f"line 2: '{typed}' has never been a subject"):
            command()
    assert exclude(out, typed, reason=None)["sub-0002"].ok


def test_the_exclusions_may_be_typed_by_hand(out):
    (out / "excluded.csv").write_text("Left out\n\nID;Reason;by\nSUB-0002;;me\n")
    statuses = exclude(out, "sub-0001", reason="moved")
    assert [own.reason for own in statuses.values()] == ["moved", "no reason given"]
    assert "SUB-0002,,me" in (out / "excluded.csv").read_text()


def test_numbers_are_read_as_people_type_them(out):
    add(out, "id;age\nsub-0001;\uff16\uff11\nsub-0002;55,0\n")
    assert "age,58.0 ± 4.2" in (out / "baseline.csv").read_text("utf-8")
