import itertools

import numpy as np
import pytest
from dipy.io.gradients import read_bvals_bvecs
from hypothesis import given, strategies as st

from regcore import Grid, InputError, read_image, write_nifti
from regcore_standard.formats.gradients import read_gradients, write_gradients
from tests.grids import oblique_grid, restored

RADIOLOGICAL = Grid((2, 2, 2), np.diag([-2.0, 3, 4, 1]))
BVAL, BVEC = "0 150.5 600 1000\n", "0 1 0 0.6\n0 0 0.8 0\n0 0 -0.6 0.8\n"
BVALUES, WORLD = [0, 150.5, 600, 1000], np.array([[0, 0, 0], [-1, 0, 0], [0, 0.8, -0.6], [-0.6, 0, 0.8]])


def read(folder, bval=BVAL, bvec=BVEC, grid=RADIOLOGICAL):
    (folder / "dwi.bval").write_bytes(bval.encode())
    (folder / "dwi.bvec").write_bytes(bvec.encode())
    return read_gradients(folder / "dwi.nii.gz", grid, 4)


@pytest.mark.parametrize("first_axis", [-2.0, 2.0])
def test_flipping_the_first_stored_axis_leaves_an_fsl_table_as_it_is(tmp_path, first_axis):
    facts = read(tmp_path, grid=Grid((2, 2, 2), np.diag([first_axis, 3, 4, 1])))
    assert np.allclose(facts["direction"], WORLD)


@given(order=st.sampled_from(list(itertools.permutations(range(3)))), flips=st.sets(st.integers(0, 2)))
def test_a_direction_along_a_stored_axis_follows_it(tmp_path, order, flips):
    _, grid = restored(np.zeros((2, 3, 4)), oblique_grid((2, 3, 4)), order, flips)
    axes = (grid.affine[:3, :3] / grid.spacing).T
    axes[0] *= -np.sign(np.linalg.det(grid.affine))
    assert np.allclose(read(tmp_path, bvec="0 1 0 0\n0 0 1 0\n0 0 0 1", grid=grid)["direction"][1:], axes)


def test_dipy_reads_what_is_written(tmp_path):
    write_gradients(tmp_path / "dwi.nii.gz", RADIOLOGICAL, np.array(BVALUES), WORLD)
    bvalues, vectors = read_bvals_bvecs(tmp_path / "dwi.bval", tmp_path / "dwi.bvec")
    assert bvalues.tolist() == BVALUES
    assert np.allclose(vectors.T, np.loadtxt(BVEC.splitlines()))


@pytest.mark.parametrize(
    ("bval", "bvec"),
    [
        ("0\n150.5\n600\n1e3", "0 0 0\n1 0 0\n0 0.8 -0.6\n0.6 0 0.8"),
        ("\ufeff0,150.5,600,1000\r\n\r\n", "0,1,0,0.6\r\n0,0,0.8,0\r\n0,0,-0.6,0.8\r\n"),
        ('"0","150,5","600","1.000,0"', '"0","1","0","0,6"\n0,0,"0,8",0\n0,0,"-0,6","0,8"'),
        ("0.000 150.500 600.000 1000.000", BVEC),
        ("0;150,5;600;1000", "0\t1\t0\t0,6\n0\t0\t0,8\t0\n0\t0\t−0,6\t0,8"),
        ("# b\n0, 150.5, 600, 1000", "nan,nan,nan\n1,0,0\n0,0.8,-0.6\n0.6,0,0.8"),
        ("Patient 1\nbval\n0\n150.5\n600\n1000", "x,y,z\n0,0,0\n1,0,0\n0,0.8,-0.6\n0.6,0,0.8"),
    ],
)
def test_every_form_gives_the_same_table(tmp_path, bval, bvec):
    facts = read(tmp_path, bval, bvec)
    assert facts["bvalue"].tolist() == BVALUES
    assert np.allclose(facts["direction"], WORLD)


@pytest.mark.parametrize(
    ("files", "cause"),
    [
        ({"bval": "0 600 600"}, "3 b-values but dwi.nii.gz has 4 frames"),
        ({"bval": ""}, "0 b-values"),
        ({"bval": "0 600 -600 600"}, "negative or not a number, for frame 2"),
        ({"bval": "0 0.15 0.6 1"}, "s/mm²"),
        ({"bval": "0 150 600 1,000"}, "decimals or thousands"),
        ({"bval": "0 600 1.000 1.200"}, "point in '1.000' may mark decimals or thousands"),
        ({"bval": '0,150.5,600,"1,000"'}, "comma in '1,000'"),
        ({"bval": "0\n150\nsix\n600\n600"}, "line 3"),
        ({"bvec": "0 1 0 0 0\n0 0 1 0 0\n0 0 0 1 1"}, "5 directions but"),
        ({"bvec": "0 1 0 0\n0 0 1 0"}, "three rows"),
        ({"bvec": "R,A,S\n0,0,0\n1,0,0\n0,1,0\n0,0,1"}, "x, y, z in image axes"),
        ({"bvec": ""}, "three rows"),
        ({"bvec": "0 1 0 0\n0 0 nan 0\n0 0 0 1"}, "frame 2 is not a number"),
        ({"bvec": "0 0.5 0 0\n0 0 1 0\n0 0 0 1"}, "frame 1 has length 0.5"),
    ],
)
def test_a_faulty_table_is_refused_with_its_cause(tmp_path, files, cause):
    with pytest.raises(InputError, match=cause):
        read(tmp_path, **files)


def test_the_tables_beside_an_image_come_with_it_and_both_are_needed(tmp_path):
    write_nifti(tmp_path / "dwi.nii.gz", np.ones((2, 2, 2, 4)), RADIOLOGICAL)
    assert read_image(tmp_path / "dwi.nii.gz").facts == {}
    read(tmp_path)
    assert np.allclose(read_image(tmp_path / "dwi.nii.gz").facts["direction"], WORLD)
    (tmp_path / "dwi.bvec").unlink()
    with pytest.raises(InputError, match=r"dwi\.bvec does not"):
        read_image(tmp_path / "dwi.nii.gz")


def test_frames_on_the_third_axis_get_their_own_remedy(tmp_path):
    read(tmp_path)
    with pytest.raises(InputError, match="If its third axis holds the frames"):
        read_gradients(tmp_path / "dwi.nii.gz", RADIOLOGICAL, 1)


def test_corrected_bvalues_in_a_table_beside_the_image_win(tmp_path):
    write_nifti(tmp_path / "dwi.nii.gz", np.ones((2, 2, 2, 4)), RADIOLOGICAL)
    read(tmp_path)

    def with_table(rows, header="b_value,frame_dim_idx,slice_dim_idx"):
        (tmp_path / "dwi.csv").write_text("\n".join([header, *(",".join(map(str, row)) for row in rows)]))
        return read_image(tmp_path / "dwi.nii.gz")

    corrected = [22.5, 112.875, 450, 750]
    rows = [(corrected[frame], frame, index) for index in (0, 1) for frame in (3, 1, 0, 2)]
    series = with_table(rows)
    assert series.facts["bvalue"].tolist() == corrected
    assert "corrected ones" in series.notes[0]
    assert "dwi" not in series.notes[0]
    assert with_table(rows, "age,sex,weight").facts["bvalue"].tolist() == BVALUES
    with pytest.raises(InputError, match="seem to be 'B Value"):
        with_table(rows, "B Value,Frame Dim Idx,Slice Dim Idx")
    with pytest.raises(InputError, match="rows for 3 frames"):
        with_table(rows[:3])
    assert with_table([*rows[:-1], (500, 2, 1)]).facts["bvalue_by_slice"][2].tolist() == [450, 500]
    with pytest.raises(InputError, match="slices of frame 2 have b-values that differ"):
        with_table([*rows[:-1], (500, 2, 0)])
