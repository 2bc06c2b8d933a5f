import gzip

import nibabel
import numpy as np
import pytest

from regcore import InputError, read_nifti, write_nifti
from tests.grids import oblique_grid

VOXELS = np.random.default_rng(0).random((20, 24, 8, 3), dtype=np.float32)


@pytest.mark.parametrize("name", ["a.nii", "a.nii.gz"])
@pytest.mark.parametrize("left_handed", [False, True])
def test_what_is_written_reads_back(tmp_path, name, left_handed):
    grid = oblique_grid(left_handed=left_handed)
    write_nifti(tmp_path / name, VOXELS, grid, np.array([0, 0.04, 0.08]))
    header = nibabel.load(tmp_path / name).header
    assert header["qform_code"] == header["sform_code"] == 1
    np.testing.assert_allclose(header.get_qform(), header.get_sform(), atol=1e-4)
    series = read_nifti(tmp_path / name)
    assert series.grid.matches(grid)
    np.testing.assert_array_equal(np.stack(series.frames, -1), VOXELS)
    np.testing.assert_allclose(series.times_s, [0, 0.04, 0.08])


@pytest.mark.parametrize(("unit", "scale"), [("meter", 1e-3), ("micron", 1e3), ("unknown", 1)])
def test_units_become_millimetres(unit, scale):
    grid = oblique_grid()
    image = nibabel.Nifti1Image(VOXELS, np.diag([scale, scale, scale, 1]) @ grid.affine)
    image.header.set_xyzt_units(unit, "sec")
    assert read_nifti(image).grid.matches(grid)
    assert read_nifti(image).times_s is None  # a step of 1 is a placeholder


def test_forms_that_disagree_are_refused():
    image = nibabel.Nifti1Image(VOXELS, oblique_grid().affine)
    image.set_qform(oblique_grid(left_handed=True).affine, code=1)
    with pytest.raises(InputError, match="qform and sform disagree"):
        read_nifti(image)


def test_a_unit_sform_gives_way_to_the_voxel_size(tmp_path):
    image = nibabel.Nifti1Image(VOXELS, None)
    image.header.set_sform(np.diag([-1, -1, 1, 1]), code=2)
    image.header.set_zooms((1.5, 1.5, 10, 1))
    nibabel.save(image, tmp_path / "a.nii")
    np.testing.assert_allclose(read_nifti(tmp_path / "a.nii").grid.affine, np.diag([-1.5, -1.5, 10, 1]))


@pytest.mark.parametrize("name", ["a.nii", "a.nii.gz"])
@pytest.mark.parametrize("kept", [0, 100, 5000, -3])
def test_a_truncated_file_is_named(tmp_path, name, kept):
    path = tmp_path / name
    write_nifti(path, VOXELS, oblique_grid())
    path.write_bytes(path.read_bytes()[:kept])
    with pytest.raises(InputError, match=r"a\.nii.* is truncated"):
        read_nifti(path)


def test_size_is_refused_from_the_header_alone(tmp_path):
    header = nibabel.Nifti1Header()
    header.set_data_shape((2000, 2000, 200, 30))
    (tmp_path / "a.nii.gz").write_bytes(gzip.compress(header.binaryblock + bytes(4)))
    with pytest.raises(InputError, match=r"too large.*limit"):
        read_nifti(tmp_path / "a.nii.gz")


@pytest.mark.parametrize("name", ["A.NII", "a.Nii", "a.Nii.Gz", "a.nii.GZ", "a.NII.gz"])
@pytest.mark.parametrize("kind", [nibabel.Nifti1Image, nibabel.Nifti2Image])
def test_the_case_of_the_ending_does_not_matter(tmp_path, name, kind):
    data = kind(VOXELS, oblique_grid().affine).to_bytes()
    (tmp_path / name).write_bytes(gzip.compress(data) if name.lower().endswith("gz") else data)
    np.testing.assert_array_equal(np.stack(read_nifti(tmp_path / name).frames, -1), VOXELS)
