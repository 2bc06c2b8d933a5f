import gzip
import tracemalloc

import nibabel
import numpy as np
import pytest
import SimpleITK as sitk

from regcore import Grid, InputError, read_nifti, write_nifti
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


def with_fields(path, **fields):
    """A good file whose header then gets these fields, unchecked."""
    image = nibabel.Nifti1Image(VOXELS, np.diag([-1.5, -1.5, 8, 1]))
    image.set_qform(image.affine, 1)
    content = image.to_bytes()
    header = nibabel.Nifti1Header(content[:348], check=False)
    for field, value in fields.items():
        header[field] = value
    content = header.binaryblock + content[348:]
    path.write_bytes(gzip.compress(content) if path.suffix == ".gz" else content)
    return path


@pytest.mark.parametrize("fields", [{"quatern_d": 1.0000002}, {"xyzt_units": 58}, {"xyzt_units": 7}, {"vox_offset": 0}])
def test_harmless_quirks_of_a_header_change_nothing(tmp_path, fields):
    series = read_nifti(with_fields(tmp_path / "a.nii", **fields))
    np.testing.assert_allclose(series.grid.affine, np.diag([-1.5, -1.5, 8, 1]))
    np.testing.assert_array_equal(np.stack(series.frames, -1), VOXELS)


@pytest.mark.parametrize("name", ["a.nii", "a.nii.gz"])
def test_a_header_that_claims_more_than_its_file_holds_takes_no_memory(tmp_path, name):
    path = with_fields(tmp_path / name, dim=[4, 20, 24, 25_000, 30, 1, 1, 1])
    tracemalloc.start()
    with pytest.raises(InputError, match="promises 1,440,000,000 bytes"):
        read_nifti(path)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak < 10**7


@pytest.mark.parametrize(
    ("step", "unit", "interval", "note"),
    [(0.03, 0, 0.03, "taken as seconds"), (30, 0, None, "duration_ms"), (30, 16, 0.03, ""), (30, 32, None, "")],
)
def test_a_time_step_without_a_unit_is_noted(tmp_path, step, unit, interval, note):
    series = read_nifti(with_fields(tmp_path / "a.nii", pixdim=[1, 1.5, 1.5, 8, step, 0, 0, 0], xyzt_units=unit))
    assert series.times_s is None if interval is None else series.times_s[1] == pytest.approx(interval)
    assert note in series.notes[0] if note else not series.notes


@pytest.mark.parametrize(("axes", "intent"), [((1, 3), 1007), ((1, 3), 0), ((3,), 2006), ((1, 6), 1005), ((2, 4), 0)])
def test_vectors_and_tensors_are_not_frames(axes, intent):
    image = nibabel.Nifti1Image(np.ones((4, 4, 4, *axes), "f4"), np.eye(4))
    image.header["intent_code"] = intent
    with pytest.raises(InputError, match="holds vectors"):
        read_nifti(image)


def test_a_header_without_orientation_says_so(tmp_path):
    assert not read_nifti(with_fields(tmp_path / "a.nii")).facts
    series = read_nifti(with_fields(tmp_path / "a.nii", qform_code=0, sform_code=0))
    assert "orientation_unknown" in series.facts
    assert "no orientation" in series.notes[0]


@pytest.mark.parametrize(("written", "given"), [("a.hdr", "a.hdr"), ("a.hdr", "a.img"), ("a.img.gz", "a.img.gz")])
def test_a_pair_from_itk_is_the_same_image(tmp_path, written, given):
    write_nifti(tmp_path / "a.nii", VOXELS, oblique_grid())
    sitk.WriteImage(sitk.ReadImage(tmp_path / "a.nii"), tmp_path / written)
    series = read_nifti(tmp_path / given)
    assert series.grid.matches(oblique_grid())
    np.testing.assert_array_equal(np.stack(series.frames, -1), VOXELS)


def test_analyze_is_scaled_and_has_no_orientation(tmp_path):
    image = nibabel.Spm2AnalyzeImage(VOXELS, np.diag([-1.5, 2, 8, 1]), nibabel.Spm2AnalyzeHeader(endianness=">"))
    image.set_data_dtype("i2")
    nibabel.save(image, tmp_path / "a.hdr")
    series = read_nifti(tmp_path / "a.hdr")
    np.testing.assert_allclose(np.stack(series.frames, -1), VOXELS, atol=1e-4)
    assert series.grid.spacing.tolist() == [1.5, 2, 8]
    assert "orientation_unknown" in series.facts
    (tmp_path / "a.img").unlink()
    with pytest.raises(InputError, match=r"a\.img cannot be read"):
        read_nifti(tmp_path / "a.hdr")


def test_microseconds_become_seconds(tmp_path):
    series = read_nifti(with_fields(tmp_path / "a.nii", pixdim=[1, 1.5, 1.5, 8, 30_000, 0, 0, 0], xyzt_units=24))
    np.testing.assert_allclose(series.times_s, [0, 0.03, 0.06])


def test_the_slope_and_the_intercept_are_applied(tmp_path):
    series = read_nifti(with_fields(tmp_path / "a.nii", scl_slope=2, scl_inter=-1024))
    np.testing.assert_allclose(np.stack(series.frames, -1), 2 * VOXELS - 1024, atol=1e-3)


def test_a_sheared_grid_is_written_in_the_sform_alone(tmp_path):
    grid = Grid(VOXELS.shape[:3], oblique_grid().affine @ (np.eye(4) + 0.8 * np.eye(4, k=2)))
    write_nifti(tmp_path / "a.nii", VOXELS, grid)
    assert nibabel.load(tmp_path / "a.nii").header["qform_code"] == 0
    assert read_nifti(tmp_path / "a.nii").grid.matches(grid)
