import numpy as np
import pytest

from regcore import Grid, InputError, Series, read_series, write_nifti

FRAMES = np.random.default_rng(0).random((6, 7, 4))
AFFINE = np.diag([1.5, 1.5, 8, 1])


@pytest.mark.parametrize("header_times", [None, np.arange(4) * 0.003])
def test_a_duration_gives_the_frames_their_times(header_times):
    given = Series.on_grid(FRAMES.T, Grid((7, 6), AFFINE), times_s=header_times)
    series = read_series({"duration_ms": 800}, given)
    np.testing.assert_allclose(series.times_s, [0, 0.2, 0.4, 0.6])
    assert "200 ms" in series.notes[0]


@pytest.mark.parametrize(
    ("affine", "cause"),
    [
        (np.diag([0.0015, 0.0015, 0.008, 1]), r"voxel size of 0\.0015 × 0\.0015 mm.* in metres"),
        (np.diag([1500, 1500, 8000, 1]), "in micrometres"),
        (AFFINE + 1e9 * np.eye(4, k=3), "m from the origin"),
    ],
)
def test_absurd_geometry_is_refused_in_images_and_in_labels(tmp_path, affine, cause):
    with pytest.raises(InputError, match=cause):
        read_series({}, FRAMES, affine=affine)
    write_nifti(tmp_path / "labels.nii", np.ones((6, 7, 1)), Grid((6, 7), affine))
    with pytest.raises(InputError, match=f"labels.nii .*{cause}"):
        read_series({}, FRAMES, affine=AFFINE, labels=tmp_path / "labels.nii")


def test_an_array_of_labels_may_have_frames_as_the_images_do():
    labels = np.broadcast_to([1, 0, 2, 3], FRAMES.shape)
    found = read_series({}, FRAMES, affine=AFFINE, labels=labels, reference=2).labels
    assert np.unique(found.values).tolist() == [2]
    assert {frame: values.max() for frame, values in found.other_frames.items()} == {0: 1, 3: 3}
    with pytest.raises(InputError, match="past 32,767"):
        read_series({}, FRAMES, affine=AFFINE, labels=labels * 20_000)
