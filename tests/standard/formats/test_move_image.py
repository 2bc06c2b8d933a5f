import nibabel
import numpy as np
import pytest

from regcore import InputError, Series, read_image, write_nifti
from regcore_standard.formats import apply_image
from tests.grids import restored
from tests.standard.formats.waves import GRIDS, make_result, ring_labels, shifted, true_position


def image_of(voxels, grid):
    return Series.on_grid([voxels], grid)


def test_the_original_frames_become_the_registered_ones(result):
    moved = apply_image(result, result.folder / "input" / "frames.nii.gz")
    assert np.allclose(moved.stack(), result.registered, atol=1e-4)


def test_an_image_on_another_grid_is_read_at_the_moved_points(result):
    grid = result.series.grid
    other = shifted(grid, (40, 41, 42), (2.5, 2.5, 2.5))
    moved = apply_image(result, image_of(other.points()[..., 1], other), frame=2)
    assert moved.grid.matches(grid)
    assert np.abs(moved.frames[0] - true_position(grid, grid.points(), 2)[..., 1]).max() < 1e-3


def test_to_frame_carries_a_reference_image_to_where_its_tissue_went(any_result):
    grid = any_result.series.grid
    wide = shifted(grid, (40, 41, 42), (2.5, 2.5, 2.5))
    ramps = [image_of(wide.points()[..., axis], wide) for axis in range(3)]
    came_from = np.stack([apply_image(any_result, ramp, frame=2, to_frame=True).frames[0] for ramp in ramps], -1)
    assert np.abs(true_position(grid, came_from, 2) - grid.points()).max() < 0.01


@pytest.mark.parametrize("name", ["moved.nii.gz", "MOVED.NII", "moved.nrrd"])
def test_labels_stay_labels_in_every_frame(result, tmp_path, command, name):
    grid = result.series.grid
    labels = ring_labels(grid) * 100
    write_nifti(tmp_path / "labels.nii.gz", *restored(labels, grid, (1, 0, 2), [0]))
    printed = command(
        "apply", result.folder, "--image", tmp_path / "labels.nii.gz", "--to-frame", "--out", tmp_path / name
    )
    moved = read_image(tmp_path / name)
    assert "nearest" in printed
    assert moved.grid.matches(grid)
    assert np.array_equal(moved.frames[0], labels)
    assert np.unique(moved.frames[2]).tolist() == [0, 200, 300]
    arrivals = np.rint(grid.to_index(true_position(grid, grid.points()[:, :, 2:8][labels[:, :, 2:8] == 200], 2)))
    assert (moved.frames[2][tuple(arrivals.astype(int).T)] == 200).mean() > 0.9
    assert moved.times_s[-1] == pytest.approx(0.1)


def test_nearest_and_linear_can_be_asked_for(result, tmp_path, command):
    grid = result.series.grid
    noise = np.random.default_rng(0).integers(1, 999, grid.shape) * 2
    write_nifti(tmp_path / "noise.nii", noise, grid)
    write_nifti(tmp_path / "labels.nii", ring_labels(grid), grid)
    common = ["apply", result.folder, "--frame", 1, "--image"]
    command(*common, tmp_path / "noise.nii", "--nearest", "--out", tmp_path / "nearest.nii")
    command(*common, tmp_path / "labels.nii", "--linear", "--out", tmp_path / "linear.nii")
    nearest = nibabel.load(tmp_path / "nearest.nii")
    assert nearest.get_data_dtype() == np.int16
    assert np.isin(nearest.get_fdata(), [0, *noise.ravel()]).all()
    assert len(np.unique(nibabel.load(tmp_path / "linear.nii").get_fdata())) > 100


@pytest.mark.parametrize("axis", [0, 1])
def test_a_ramp_of_whole_numbers_is_not_taken_for_labels(result, axis):
    grid = result.series.grid
    moved = apply_image(result, image_of(np.indices(grid.shape)[axis], grid), frame=1)
    assert (moved.frames[0] % 1 > 0).mean() > 0.5


def test_real_scans_and_real_labels_are_told_apart(data, result):
    grid = result.series.grid
    for name, is_labels in {
        "cine/stacom-v1/aha17.nii.gz": True,
        "cine/acdc-001/as-published/patient001_frame01.nii.gz": False,
        "cine/acdc-041/cine.nii.gz": False,
        "pairs/lung-ct/fixed.nii.gz": False,
    }.items():
        series = read_image(data / name)
        image = image_of(series.frames[0], shifted(grid, series.grid.shape, series.grid.spacing))
        assert bool(apply_image(result, image, frame=1).notes) == is_labels, name


def test_a_fold_is_reported(tmp_path):
    grid = GRIDS["slice"]
    result = make_result(tmp_path / "result", grid, rate=-0.5)
    image = image_of(result.series.frames[0], grid)
    assert "no exact inverse" in apply_image(result, image, frame=2, to_frame=True).notes[0]


def test_refusals_name_their_cause(result, tmp_path):
    grid = result.series.grid
    image = image_of(result.series.frames[0], grid)
    far = shifted(grid.crop((slice(1),) * 3), (2, 2, 2), (1.0, 1.0, 1.0))
    far.affine[:3, 3] += 500
    for arguments, options, cause in [
        ([image], {}, "with --frame"),
        ([image], {"frame": 3}, "frames are 0 to 2"),
        ([image], {"frame": -1}, "frames are 0 to 2"),
        ([image, tmp_path / "out.png"], {"frame": 1}, "must end in"),
        ([image_of(np.ones(far.shape), far), tmp_path / "out.nii"], {"frame": 1}, "wholly outside"),
        ([tmp_path / "absent.nii"], {"frame": 1}, "does not exist"),
        ([image], {"frame": 1, "interpolation": "lineal"}, "did you mean 'linear'"),
    ]:
        with pytest.raises(InputError, match=cause):
            apply_image(result, *arguments, **options)
    assert not any(tmp_path.iterdir())


def test_no_file_is_replaced_unasked_and_no_input_ever(result, tmp_path, command):
    image, mine, link = tmp_path / "image.nii", tmp_path / "mine.nii", tmp_path / "link.nii"
    write_nifti(image, result.series.frames[0], result.series.grid)
    before = image.read_bytes()
    mine.write_text("mine")
    link.symlink_to(image)
    common = ["apply", result.folder, "--image", image, "--frame", 1, "--out"]
    assert "--overwrite" in command(*common, mine, status=1)
    assert mine.read_text() == "mine"
    for out in (image, link):
        assert "is the input" in command(*common, out, "--overwrite", status=1)
    assert "part of the result" in command(*common, result.folder / "registered.nii.gz", "--overwrite", status=1)
    assert image.read_bytes() == before
    command(*common, mine, "--overwrite")
    assert read_image(mine).grid.matches(result.series.grid)
