import itertools

import nrrd
import numpy as np
import pytest
from hypothesis import given, strategies as st

import regcore
from regcore import Grid, InputError, Series, write_nifti
from regcore.testing import check_label_reader
from regcore_heart.labels.slicer import SlicerReader
from regcore_standard.formats.nrrd_file import write_nrrd
from tests.grids import restored
from tests.standard.formats.waves import GRIDS, ring_labels

GRID = GRIDS["left-handed"]
LABELS = ring_labels(GRID)
SERIES = Series.on_grid(np.random.default_rng(0).random((3, *GRID.shape)), GRID)
SPEC = {"labels": {"use": "heart"}}


def labelled(path, **options):
    return regcore.read_series(regcore.load_spec(SPEC), [SERIES], labels=path, **options)


def write_segmentation(path, layers, segments):
    """As Slicer does: cropped to what was drawn, and 4D only if there are several layers."""
    box = GRID.box_around(GRID.points()[LABELS > 0])
    grid, voxels = GRID.crop(box), np.array([layer[box] for layer in layers], np.uint8)
    steps = grid.affine[:3, :3].T * (-1, -1, 1)
    header = {"space": "left-posterior-superior", "space origin": grid.affine[:3, 3] * (-1, -1, 1)}
    header["space directions"] = steps if len(layers) == 1 else np.vstack([np.full(3, np.nan), steps])
    header["kinds"] = ["list"] * (len(layers) > 1) + ["domain"] * 3
    header |= {f"Segment{n}_{key}": value for n, keys in enumerate(segments) for key, value in keys.items()}
    nrrd.write(str(path), voxels[0] if len(layers) == 1 else voxels, header)
    return path


def require_ring(series):
    assert np.array_equal(series.mask("wall"), LABELS == 2)
    assert np.array_equal(series.mask("cavity"), LABELS == 3)


@given(
    order=st.sampled_from(list(itertools.permutations(range(3)))),
    flips=st.sets(st.integers(0, 2)),
    numbers=st.lists(st.integers(1, 5000), min_size=2, max_size=2, unique=True),
    name=st.sampled_from(["a.nii.gz", "a.nrrd"]),
)
def test_labels_stored_and_numbered_in_any_way_are_the_same(tmp_path, order, flips, numbers, name):
    write = write_nrrd if name.endswith("nrrd") else write_nifti
    write(tmp_path / name, *restored(np.array([0, 0, *numbers], np.int16)[LABELS], GRID, order, flips))
    require_ring(labelled(tmp_path / name))


def test_labels_on_a_finer_grid_stay_whole(tmp_path):
    finer = np.diag([1 / 3, 1 / 3, 1, 1])
    finer[:2, 3] = -1 / 3
    voxels = LABELS.repeat(3, 0).repeat(3, 1)
    write_nifti(tmp_path / "a.nii", voxels, Grid(voxels.shape, GRID.affine @ finer))
    require_ring(labelled(tmp_path / "a.nii"))


def test_of_a_4d_file_the_reference_frame_is_taken(tmp_path):
    write_nrrd(tmp_path / "a.nrrd", np.stack([0 * LABELS, LABELS, np.roll(LABELS, 2, 0)], -1), GRID)
    require_ring(labelled(tmp_path / "a.nrrd", reference=1))
    with pytest.raises(InputError, match="has labels in frame 1, 2"):
        labelled(tmp_path / "a.nrrd")


@pytest.mark.parametrize("name", ["a.nii.gz", "a.nrrd", "a.seg.nrrd", "array"])
def test_the_labels_of_further_frames_are_kept(tmp_path, name):
    frames = [LABELS, 0 * LABELS, LABELS * (LABELS == 2)]
    source = np.stack(frames, -1)
    if "seg" in name:
        segments = [{"Name": title, "LabelValue": value, "Layer": 0} for value, title in [(2, "myo"), (3, "lumen")]]
        source = write_segmentation(tmp_path / name, frames, segments)
    elif name != "array":
        (write_nrrd if "nrrd" in name else write_nifti)(tmp_path / name, *restored(source, GRID, (1, 0, 2), {0}))
        source = tmp_path / name
    result = regcore.run(SPEC | {"stages": {"toy-waves": {}}}, SERIES, labels=source, out=tmp_path / "result")
    require_ring(result.series)
    assert list(result.series.labels.other_frames) == [2]
    assert np.array_equal(result.series.labels.other_frames[2], frames[2])
    assert result.series.mask("wall", frame=1) is None


def test_a_segmentations_names_count(tmp_path):
    segments = [{"Name": "LV Myocardium", "LabelValue": 2, "Layer": 0}, {"Name": "Blood", "LabelValue": 3, "Layer": 0}]
    path = write_segmentation(tmp_path / "a.seg.nrrd", [LABELS], segments)
    series = labelled(path)
    require_ring(series)
    assert "2 is the wall (as named)" in series.notes[-1]
    check_label_reader(SlicerReader(), path, SERIES)


@pytest.mark.parametrize("layered", [False, True])
def test_overlapping_contours_become_wall_and_cavity(tmp_path, layered):
    segments = [{"Name": "endo"}, {"Name": "epi"}]
    if layered:
        segments = [keys | {"LabelValue": 1, "Layer": layer} for layer, keys in enumerate(segments)]
    require_ring(labelled(write_segmentation(tmp_path / "a.seg.nrrd", [LABELS == 3, LABELS > 0], segments)))


def test_no_segments_title_reaches_a_result(tmp_path):
    titles = ["<script>Quillfeather</script>", "=1+1 Quillfeather"]
    segments = [{"Name": title, "LabelValue": value, "Layer": 0} for value, title in enumerate(titles, 2)]
    path = write_segmentation(tmp_path / "a.seg.nrrd", [LABELS], segments)
    result = regcore.run(SPEC | {"stages": {"toy-waves": {}}}, SERIES, labels=path, out=tmp_path / "result")
    require_ring(result.series)
    assert not [name for name in result.summary["files"] if b"Quillfeather" in (result.folder / name).read_bytes()]


def test_a_segment_in_a_missing_layer_is_refused(tmp_path):
    path = write_segmentation(tmp_path / "a.seg.nrrd", [LABELS], [{"Name": "wall", "LabelValue": 2, "Layer": 4}])
    with pytest.raises(InputError, match="damaged"):
        labelled(path)
