import json

import numpy as np
import pytest
from hypothesis import given, strategies as st
from hypothesis.extra.numpy import arrays

from regcore import InputError
from regcore_standard.formats import Points, read_points
from regcore_standard.formats.points import write_points

RAS = [[1.5, -2.25, 30], [-4, 5.125, -6]]
FCSV = """# Markups fiducial file version = 5.6
# CoordinateSystem = {}
# columns = id,x,y,z,ow,ox,oy,oz,vis,sel,lock,label,desc,associatedNodeID
1,{},30,0,0,0,1,1,1,0,A,,vtkMRMLScalarVolumeNode1,2,0
2,0,0,0,0,0,0,1,1,1,0,unplaced,,,0,0
3,{},-6,0,0,0,1,1,1,0,B,"one, two",,2,0
"""


def markups(first, second, **settings):
    points = [{"label": "A", "position": first}, {"label": "C", "position": "", "positionStatus": "undefined"}]
    lists = [points, [{"label": "B", "position": second, "positionStatus": "defined"}]]
    return json.dumps({"markups": [{"type": "Fiducial", "controlPoints": each, **settings} for each in lists]})


SAME_POINTS = {
    "plain.csv": "label,r,a,s\nA,1.5,-2.25,30\nB,-4,5.125,-6\n",
    "slicer.csv": "label,l,p,s,defined,selected,visible,locked,description\n"
    "A,-1.5,2.25,30,1,1,1,0,\nC,0,0,0,0,1,1,0,\nB,4,-5.125,-6,1,1,1,0,x\n",
    "slicer.tsv": "label\tl\tp\ts\nA\t-1.5\t2.25\t30\nB\t4\t-5.125\t-6\n",
    "german.csv": "\ufeffLandmarken;;;\r\n;;;\r\nLabel;R;A;S\r\nA;1,5;-2,25;30\r\n;;;\r\nB;-4;5,125;-6\r\n",
    "quoted.csv": '"S (mm)","A (mm)","R (mm)","Name"\n"30","-2,25","1,5","A"\n"-6","5,125","−4","B"',
    "typed.txt": "# by hand\nMarker, r, a, s\nA, +1.5, -2.25, 3e1\n# a comment\nB, -4., 5.125, -6\n",
    "units.csv": "label,r,a,s\n,(mm),(mm),(mm)\nA,1.5,-2.25,30\nB,-4,5.125,-6\n",
    "unit-column.csv": "Unit,label,r,a,s\ncm,A,0.15,-0.225,3\nMillimetres,B,-4,5.125,-6\n",
    "unit-row.csv": "label,r,a,s\n,[cm],[cm],[mm]\nA,0.15,-0.225,30\nB,-0.4,0.5125,-6\n",
    "unit-names.csv": "label;r_cm;A (m);s [µm]\nA;0,15;-0,00225;30 000\nB;-0,4;0,005125;-6000\n",
    "total.csv": "label,r,a,s\nA,1.5,-2.25,30\nB,-4,5.125,-6\nTotal,-2.5,2.875,24\n",
    "capitals.mrk.json": markups(*RAS, coordinateSystem="ras").replace('"defined"', '"Defined "'),
    "pandas.csv": ",label,r,a,s\n0,A,1.5,-2.25,30.0\n1,B,-4.0,5.125,-6.0\n",
    "lps.fcsv": FCSV.format("LPS", "-1.5,2.25", "4,-5.125"),
    "old.FCSV": FCSV.format("0", "1.5,-2.25", "-4,5.125"),
    "renamed.csv": FCSV.format("LPS", "-1.5,2.25", "4,-5.125"),
    "default.mrk.json": markups([-1.5, 2.25, 30], [4, -5.125, -6]),
    "ras.mrk.json": markups(*RAS, coordinateSystem="RAS"),
    "micron.mrk.json": markups([-1500, 2250, 30000], [4000, -5125, -6000], coordinateUnits="um"),
}


@pytest.mark.parametrize("encoding", ["utf-8", "utf-16"])
@pytest.mark.parametrize("name", SAME_POINTS)
def test_every_form_gives_the_same_points(tmp_path, name, encoding):
    (tmp_path / name).write_bytes(SAME_POINTS[name].encode(encoding))
    points = read_points(tmp_path / name)
    assert points.labels == ("A", "B")
    assert np.allclose(points.positions, RAS)


def test_points_without_labels_are_numbered(tmp_path):
    (tmp_path / "a.csv").write_text("r,a,s\n1,2,3\n4,5,6\n")
    assert read_points(str(tmp_path / "a.csv")).labels == ("1", "2")


@pytest.mark.parametrize(
    ("name", "text", "cause"),
    [
        ("a.csv", "label,x,y,z\nA,1,2,3\n", "do not say whether they are RAS or LPS"),
        ("a.csv", "A,1,2,3\n", "no header row"),
        ("a.csv", "label,r,a,s\n", "holds no points"),
        ("a.csv", "label,r,a,l,p,s\nA,1,2,-1,-2,3\n", "both r,a,s and l,p,s"),
        ("a.csv", "label,r,a,s\nA,1,,3\n", "line 2: a is empty"),
        ("a.csv", "label,r,a,s\nA,1,nan,3\n", "line 2: a is 'nan'"),
        ("a.csv", "label,r,a,s\nA,1,1e300,3\n", "line 2: a is '1e300'"),
        ("a.csv", "label,r,a,s\nA,1,5,2,5,3,5\n", "more cells than the header"),
        ("a.csv", "label,frame,r,a,s\nA,1.5,1,2,3\n", "give a whole number"),
        ("a.csv", "label,r,a,s,units\nA,1,2,3,px\n", "line 2 has the unit 'px'"),
        ("a.csv", "label,r (mm),a (mm),s (mm),unit\nA,1,2,3,cm\n", "the unit 'cm and mm'"),
        ("a.csv", "label,r,a,s,unit\nA,1,2,3,cm\nB,1,2,3,\n", "only some of its coordinates"),
        ("a.csv", "label,r,a,s (cm)\nA,1,2,3\n", "only some of its coordinates"),
        ("a.csv", "label,r (px),a (px),s (px)\nA,1,2,3\n", "seem to be 'label, r .px."),
        ("a.csv", "label,Frame no,r,a,s\nA,4,1,2,3\n", "a column 'Frame no'"),
        ("a.csv", 'label,r,a,s\nA,"1,200",2.5,3\n', "decimals or thousands"),
        ("a.csv", 'label,r,a,s,note\nA,1,2,3,"x\nB,1,2,3,y\n', "line 2 opens a quote"),
        ("a.xlsx", "", "save the sheet as"),
        ("a.fcsv", "1,1,2,3\n", "CoordinateSystem"),
        ("a.fcsv", FCSV.format("2", "1,2", "3,4"), "CoordinateSystem"),
        ("a.mrk.json", '{"markups": [', "not valid JSON"),
        ("a.mrk.json", markups(*RAS).replace('"defined"', '"placed"'), "'placed'"),
        ("a.mrk.json", "[]", "not Slicer markups"),
        ("a.mrk.json", markups([1, 2], [1, 2, 3]), "not Slicer markups"),
        ("a.mrk.json", markups(*RAS, coordinateSystem="IJK"), "not Slicer markups"),
    ],
)
def test_a_faulty_file_is_refused_with_its_cause(tmp_path, name, text, cause):
    (tmp_path / name).write_text(text)
    with pytest.raises(InputError, match=cause):
        read_points(tmp_path / name)


@given(
    label=st.text('ab,;|#"\t é<', min_size=1).map(str.strip).filter(bool),
    positions=arrays(float, (2, 3), elements=st.floats(-999, 999)),
)
def test_written_points_read_back(tmp_path, label, positions):
    write_points(tmp_path / "a.csv", Points((label, "B"), positions, np.array([4, 0])))
    points = read_points(tmp_path / "a.csv")
    assert points.labels == (label, "B")
    assert points.frames.tolist() == [4, 0]
    assert np.allclose(points.positions, positions, atol=1e-4)
