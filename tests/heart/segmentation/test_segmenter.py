"""The shipped network on patients that it did not learn from, and on images that it must decline."""

import functools

import attrs
import numpy as np
import pytest
import torch
from hypothesis import given, strategies as st
from scipy import ndimage

import regcore
from regcore import Context, Grid, InputError, Labels, Series
from regcore_cine.phantoms.ventricle import Ventricle
from regcore_heart.segmentation import out_of_distribution
from regcore_heart.segmentation.crop import Crop
from regcore_heart.segmentation.examples import TrainingCrops
from regcore_heart.segmentation.network import SliceNetwork
from regcore_heart.segmentation.pieces import labels_of
from regcore_heart.segmentation.segmenter import ShortAxisUNet
from regcore_heart.structures import STRUCTURES
from regcore_standard.dicom.reader import DicomReader
from regcore_standard.learning import loop
from regcore_standard.learning.training import train
from tests.accelerator import simulated_accelerator


def dice(first, second):
    return 2 * (first & second).sum() / (first.sum() + second.sum())


def segment(series):
    return ShortAxisUNet().segment(series, Context())


@functools.cache
def patient(folder):
    drawn = [regcore.read_nifti(folder / name).frames[0] for name in ("labels.nii.gz", "truth/labels_es.nii.gz")]
    return regcore.read_nifti(folder / "cine.nii.gz"), np.array(drawn)


def test_the_weights_are_small_and_have_their_card():
    assert (SliceNetwork.shipped / "acdc/short-axis-unet.safetensors").stat().st_size < 5e6
    assert "CC BY-NC-SA" in (SliceNetwork.shipped / "README.md").read_text(encoding="utf-8")


def test_it_draws_unseen_patients_as_their_reader_did(data):
    scores, errors = [], []
    for series, drawn in map(patient, sorted(data.glob("cine/acdc-*"))):
        found = segment(series).values
        scores.append([dice(found[0] == value, drawn[0] == value) for value in STRUCTURES.values()])
        errors.append(100 * np.diff([(labels[1] == 3).sum() / (labels[0] == 3).sum() for labels in (found, drawn)]))
        assert all(ndimage.label(frame == value, np.ones((3, 3, 3)))[1] == 1 for frame in found for value in (1, 2, 3))
    assert (np.mean(scores, axis=0) > [0.92, 0.88, 0.96]).all()
    assert np.abs(errors).mean() < 4


@pytest.mark.parametrize("change", ["mirrored, slices first", "turned", "half the size", "finer, and brighter"])
def test_how_the_heart_is_stored_does_not_matter(change, data):
    series, drawn = patient(data / "cine/acdc-061")
    frames, affine = series.stack(), series.grid.affine
    if change == "mirrored, slices first":
        frames, drawn = (part[:, ::-1, :, ::-1].transpose(0, 3, 1, 2) for part in (frames, drawn))
        affine = affine[:, [2, 0, 1, 3]]
    elif change == "turned":
        frames, drawn = (ndimage.rotate(part, 37, (1, 2), order=order) for part, order in ((frames, 1), (drawn, 0)))
    elif change == "half the size":
        affine = np.diag([0.5, 0.5, 0.5, 1]) @ affine
    else:
        frames, drawn = (part.repeat(2, 1).repeat(2, 2) for part in (40 * frames, drawn))
        affine = affine @ np.diag([0.5, 0.5, 1, 1])
    found = segment(Series.on_grid(frames, Grid(frames.shape[1:], affine))).values
    assert dice(found[0] == 2, drawn[0] == 2) > 0.85
    assert dice(found[0] == 3, drawn[0] == 3) > 0.94


def test_another_device_finds_the_same(data):
    series, _ = patient(data / "cine/acdc-041")
    with simulated_accelerator() as device:
        remote = ShortAxisUNet().segment(series, Context(device=device))
    assert dice(remote.values == 2, segment(series).values == 2) > 0.999


def test_a_blank_frame_gets_no_labels(data):
    series, _ = patient(data / "cine/acdc-041")
    found = segment(Series.on_grid([*series.frames, 0 * series.frames[0]], series.grid))
    assert found.values.any(axis=(1, 2, 3)).tolist() == [True, True, False]


@pytest.mark.parametrize("key", ["14001", "16001", "17001", "19001", "22001"])
def test_views_other_than_the_short_axis_are_declined(key, data):
    assert segment(DicomReader(series=key).read(data / "cine/siemens-study/dicom")) is None


@pytest.mark.parametrize(
    "ventricle",
    [Ventricle(frames=2), Ventricle(frames=2).realistic(), Ventricle(frames=2, view="short-axis", noise=0.05)],
    ids=["fine", "realistic", "noisy slice"],
)
def test_phantoms_are_declined_with_a_note(ventricle):
    context = Context()
    assert ShortAxisUNet().segment(ventricle.make().series, context) is None
    assert "does not recognise" in context.notes[0]


def test_noise_is_declined():
    frames = np.random.default_rng(0).random((2, 120, 120, 4))
    assert segment(Series.on_grid(frames, Grid((120, 120, 4), np.diag([2, 2, 10, 1])))) is None


@given(st.integers(0, 1000))
def test_each_structure_is_at_most_one_piece(seed):
    noise = ndimage.gaussian_filter(np.random.default_rng(seed).normal(size=(4, 4, 24, 24)), (0, 0.5, 2, 2))
    labels = labels_of(torch.tensor(noise))
    assert all(ndimage.label(labels == value, np.ones((3, 3, 3)))[1] <= 1 for value in STRUCTURES.values())


@pytest.mark.parametrize("pose", range(8))
def test_every_pose_is_undone(pose):
    grid, box = Grid((3, 50, 70), np.diag([10, 1.7, 1.2, 1])), np.s_[0:3, 5:40, 12:60]
    stack = np.float32(np.tensordot([0.0, 0.01, 0.005], np.indices(grid.shape), 1))
    window = Crop(grid, box, 1.0, torch.device("cpu"))
    seen = window.probabilities(
        lambda x: torch.cat([x[:, 1:2], 1 - x[:, 1:2]], 1).log(), stack, 1.0, np.arange(3), pose
    )
    np.testing.assert_allclose(seen[0], stack[box], atol=3e-3)


def small_case(seed):
    phantom = Ventricle(shape=(48, 48, 6), spacing_mm=(3, 3, 14), frames=2, seed=seed).make()
    return phantom.series, phantom.labels_in(1)


def test_an_example_shows_its_labels_where_they_were_drawn():
    series, _ = small_case(0)
    painted = series.with_frames([series.labels.values == 3] * 2)
    images, shares = TrainingCrops([painted], varied=False).draw(8, np.random.default_rng(0))
    assert shares[:, 3].sum() > 100
    torch.testing.assert_close(images[:, 1], shares[:, 3])


def test_users_train_it_on_their_own_files(tmp_path, monkeypatch):
    monkeypatch.setattr(loop, "VALIDATION_BATCHES", 2)
    monkeypatch.setattr(out_of_distribution, "_BATCHES", 1)
    for seed in range(2):
        series, systole = small_case(seed)
        swapped = np.array([0, 3, 2, 1])  # as UK Biobank numbers them
        files = {"cine": np.stack(series.frames, -1), "ed": swapped[series.labels.values], "es": swapped[systole]}
        for name, voxels in files.items():
            regcore.write_nifti(tmp_path / f"{seed}/{name}.nii", voxels, series.grid)
    inputs = sorted(tmp_path.glob("*/cine.nii"))
    brief = {
        "stages.predict": False,
        "segmenter.training": {"from_scratch": True, "epochs": 1, "steps_per_epoch": 8, "batch_size": 2},
    }
    with pytest.raises(InputError, match="--labels NAME"):
        train("cine", *inputs, out=tmp_path / "weights", overrides=brief)
    with pytest.raises(InputError, match="two label files are for frame 0"):
        train("cine", *inputs, labels=["ed.nii", "es.nii"], out=tmp_path / "weights", overrides=brief)
    trained = train("cine", *inputs, labels=["ed.nii", "1=es.nii"], out=tmp_path / "weights", overrides=brief)
    assert "kept epoch 1" in trained.notes[0]
    assert regcore.load_spec(trained.spec).segmenter.weights == tmp_path / "weights/short-axis-unet.safetensors"


def test_the_users_labels_win_and_the_networks_serve_the_other_frames(data):
    series, drawn = patient(data / "cine/acdc-041")
    labelled = attrs.evolve(series, labels=Labels(np.int32(drawn[0]), STRUCTURES))
    spec = regcore.load_spec("cine", {"stages.track.steps": 1})
    mine, automatic = (regcore.register(spec, each).series for each in (labelled, series))
    assert np.array_equal(mine.mask("wall"), drawn[0] == 2) and not mine.labels.automatic
    assert 0.85 < dice(automatic.mask("wall"), drawn[0] == 2) < 1 and automatic.labels.automatic
    assert np.array_equal(mine.mask("cavity", 1), automatic.mask("cavity", 1))
