import nibabel
import numpy as np
import pytest
import SimpleITK as sitk

from regcore import Grid, InputError, read_image, write_nifti
from regcore_standard.formats import apply_image, apply_points, export_fields, fields
from regcore_standard.formats.points import Points
from tests.grids import oblique_grid
from tests.standard.formats.waves import GRIDS, make_result, shifted, true_position

LPS = np.array([-1, -1, 1])
AGREE_MM = 0.02


def itk_transform(path):
    return sitk.DisplacementFieldTransform(sitk.ReadImage(path, sitk.sitkVectorFloat64))


def itk_positions(path, points):
    transform = itk_transform(path)
    return np.array([transform.TransformPoint(point) for point in points * LPS]) * LPS


def test_itk_moves_voxel_centres_as_apply_does(any_result, tmp_path):
    grid = any_result.series.grid
    centres = grid.points().reshape(-1, 3)[::7]
    moved = apply_points(any_result, Points(("",) * len(centres), centres))
    for frame, file in enumerate(export_fields(any_result, tmp_path).files):
        theirs = itk_positions(file, centres)
        assert np.abs(theirs - moved.positions[moved.frames == frame]).max() < AGREE_MM
        assert np.abs(theirs - true_position(grid, centres, frame)).max() < AGREE_MM


@pytest.mark.parametrize("to_frame", [False, True])
def test_itk_resamples_as_apply_does(any_result, tmp_path, command, to_frame):
    """The images hold world coordinates, so a difference in value is one in millimetres."""
    grid = any_result.series.grid
    command("export", any_result.folder, "--inverse-fields" if to_frame else "--fields", tmp_path / "fields")
    transform = itk_transform(sorted((tmp_path / "fields").iterdir())[2])
    for axis in range(3):
        image, out = tmp_path / f"ramp{axis}.nii", tmp_path / f"moved{axis}.nii"
        write_nifti(image, grid.points()[..., axis] + 200, grid)
        command("apply", any_result.folder, "--image", image, "--frame", 2, "--out", out, *["--to-frame"] * to_frame)
        source, ours = sitk.ReadImage(image), sitk.ReadImage(out)
        theirs = sitk.Resample(source, ours, transform, sitk.sitkLinear)
        ours, theirs, source = map(sitk.GetArrayFromImage, (ours, theirs, source))
        assert np.abs(ours - theirs).max() < AGREE_MM
        assert np.abs(ours - source)[ours > 0].max() > 0.5


def test_ants_resamples_as_apply_does(any_result, tmp_path):
    ants = pytest.importorskip("ants")
    grid, image = any_result.series.grid, tmp_path / "ramp.nii.gz"
    write_nifti(image, grid.points().sum(axis=-1) + 200, grid)
    source = ants.image_read(str(image))
    theirs = ants.apply_transforms(source, source, [str(export_fields(any_result, tmp_path).files[2])])
    assert np.abs(theirs.numpy() - apply_image(any_result, image, frame=2).frames[0]).max() < AGREE_MM


def test_a_volumes_field_is_a_nifti_vector_image(result, tmp_path):
    files = export_fields(result, tmp_path).files
    assert [file.name for file in files] == ["field-000.nii.gz", "field-001.nii.gz", "field-002.nii.gz"]
    image = nibabel.load(files[0])
    assert image.shape == (*result.series.grid.shape, 1, 3)
    assert [image.header[key] for key in ("intent_code", "qform_code", "sform_code")] == [1007, 1, 1]
    assert np.allclose(image.get_qform(), image.get_sform(), atol=1e-4)
    assert not image.get_fdata().any()


def test_the_reference_frames_field_is_zero_on_one_slice_too(tmp_path):
    file = export_fields(make_result(tmp_path / "result", GRIDS["slice"]), tmp_path).files[0]
    assert file.name == "field-000.nrrd"
    assert not sitk.GetArrayFromImage(sitk.ReadImage(file)).any()


def test_a_sheared_grid_is_exported_as_nrrd(tmp_path):
    affine = GRIDS["right-handed"].affine.copy()
    affine[:3, 2] += 0.4 * affine[:3, 0]
    grid = Grid((12, 14, 6), affine)
    file = export_fields(make_result(tmp_path / "result", grid), tmp_path).files[1]
    centres = grid.points().reshape(-1, 3)
    assert np.abs(itk_positions(file, centres) - true_position(grid, centres, 1)).max() < AGREE_MM


def test_an_inverse_field_lies_on_its_frames_own_grid(tmp_path):
    grid = GRIDS["left-handed"]
    other = shifted(grid, (9, 10, 11), (3.0, 3.0, 3.0))
    result = make_result(tmp_path / "result", grid, others=other)
    file = export_fields(result, tmp_path, inverse=True, nrrd=True).files[2]
    centres = other.points().reshape(-1, 3)
    assert np.abs(true_position(grid, itk_positions(file, centres), 2) - centres).max() < AGREE_MM


def test_a_field_is_not_taken_for_three_frames(result, tmp_path):
    with pytest.raises(InputError, match="holds vectors"):
        read_image(export_fields(result, tmp_path, nrrd=True).files[1])


def test_an_export_replaces_nothing_unasked(result, tmp_path, command):
    (tmp_path / "inverse-001.nii.gz").write_text("mine")
    arguments = ["export", result.folder, "--fields", tmp_path, "--inverse-fields", tmp_path, "--meshes", tmp_path]
    assert "--overwrite" in command(*arguments, status=1)
    assert [path.read_text() for path in tmp_path.iterdir()] == ["mine"]
    command(*arguments, "--overwrite")
    assert len(list(tmp_path.iterdir())) == 10


def test_frames_left_from_a_longer_series_are_refused(result, tmp_path):
    (tmp_path / "field-003.nii.gz").touch()
    with pytest.raises(InputError, match=r"field-003.*would pass for a frame"):
        export_fields(result, tmp_path, overwrite=True)


def test_an_interrupted_export_keeps_the_old_one(result, tmp_path, monkeypatch):
    for frame in range(3):
        (tmp_path / f"field-00{frame}.nii.gz").write_text("old")
    positions = fields.positions_in_frame

    def interrupted(transform, grid, frame):
        if frame == 2:
            raise KeyboardInterrupt
        return positions(transform, grid, frame)

    monkeypatch.setattr(fields, "positions_in_frame", interrupted)
    with pytest.raises(KeyboardInterrupt):
        export_fields(result, tmp_path, overwrite=True)
    assert [path.read_text() for path in tmp_path.iterdir()] == ["old"] * 3


def test_export_says_what_is_missing(result, tmp_path, command):
    assert "--fields FOLDER" in command("export", result.folder, status=1)
    assert "not a regcore result" in command("export", tmp_path, "--fields", tmp_path / "fields", status=1)
    (tmp_path / "file").touch()
    assert "is not a folder" in command("export", result.folder, "--fields", tmp_path / "file", status=1)


@pytest.mark.parametrize("grid", [oblique_grid((61, 50, 12), left_handed=True), oblique_grid((1, 120, 111))])
def test_the_inverse_of_a_grid_large_enough_to_be_thinned_is_exact_in_every_voxel(grid, tmp_path):
    found, inexact = fields.positions_in_reference(make_result(tmp_path, grid).transform, grid, 2)
    assert inexact == 0
    assert np.linalg.norm(true_position(grid, found, 2) - grid.points(), axis=-1).max() < AGREE_MM
