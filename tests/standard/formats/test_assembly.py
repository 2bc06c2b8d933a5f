"""Files of a slice or a phase each make the series that the DICOM folder makes."""

import json
import shutil
import subprocess

import numpy as np
import pytest
from scipy.spatial.transform import Rotation

import regcore
from regcore import Grid, InputError, Series, write_nifti
from tests.standard.dicom.scanner import CORNER, FOUR_CHAMBER, SHORT_AXIS, TO_LPS, assert_ramp, cine, ramp, write


def plane(depth, axes=SHORT_AXIS, frames=4, shape=(12, 10), shift=(0, 0), offset=0):
    affine = np.eye(4)
    origin = CORNER + depth * np.cross(*SHORT_AXIS) + np.array(shift) @ axes
    affine[:3] = (np.array([*(axes * [[1.25], [2]]), 6 * np.cross(*axes), origin]) * TO_LPS).T
    grid = Grid(shape, affine)
    return Series.on_grid([ramp(grid.points() * TO_LPS, n + offset) for n in range(frames)], grid)


def saved(folder, parts, sidecars=()):
    files = [folder / f"cine_{n + 8}.nii" for n in range(len(parts))]
    for file, part in zip(files, parts, strict=True):
        write_nifti(file, np.stack(part.frames, -1), part.grid, 0.2 * np.arange(len(part)))
    for file, known in zip(files, sidecars, strict=False):
        file.with_suffix(".json").write_text(json.dumps(known))
    return files


@pytest.mark.parametrize("spec", ["cine", "warppinn"])
@pytest.mark.parametrize("depths", [(0, 10), (20, 0, 30, 10), (30, 20, 10, 0)])
def test_slices_are_stacked_by_position(tmp_path, spec, depths):
    files = saved(tmp_path, [plane(depth) for depth in depths])
    for given in (files, tmp_path):
        found = regcore.read_series(spec, given)
        assert (found.grid.shape[2], found.grid.spacing[2]) == (len(depths), pytest.approx(10, abs=1e-4))
        assert_ramp(found)
        np.testing.assert_allclose(found.times_s, 0.2 * np.arange(4), atol=1e-6)


def test_views_other_scans_and_stills_stay_out_of_the_stack(tmp_path):
    others = [plane(0, FOUR_CHAMBER), plane(10, frames=3), plane(5, frames=1)]
    saved(tmp_path, [*others, plane(0), plane(10), plane(20)])
    study = regcore.read_study("cine", tmp_path)
    assert {name: one.grid.shape[2] for name, one in study.items()} == {"file-4": 3, "file-1": 1, "file-2": 1}
    assert_ramp(study.main_series)
    with pytest.raises(InputError, match="holds 3 scans"):
        regcore.read_series("mapping", tmp_path)


def test_a_slice_with_another_field_of_view_is_resampled():
    swapped = plane(20, SHORT_AXIS[::-1], shape=(40, 24), shift=(-14, -16))
    found = regcore.read_series("cine", [plane(0), plane(10), swapped])
    assert found.grid.shape == (12, 10, 3)
    assert_ramp(found)


@pytest.mark.parametrize(("again", "note"), [(0, "the same images as file-2"), (9, "the last given is used")])
def test_a_slice_that_comes_twice_counts_once(again, note):
    found = regcore.read_series("cine", [plane(0), plane(10, offset=again), plane(20), plane(10)])
    assert found.grid.shape[2] == 3
    assert_ramp(found)
    assert any(note in own for own in found.notes)


TILTED = Rotation.from_rotvec(0.02 * SHORT_AXIS[0]).apply(SHORT_AXIS)


@pytest.mark.parametrize(
    ("further", "cause"),
    [
        ([plane(40)], "file-3 and file-4 are 20.00 mm apart, and the others 10.00"),
        ([plane(30, frames=3)], "file-4 has 3 frames and file-1 4"),
        ([plane(30, TILTED)], "file-4 is tilted 1.1°"),
        ([plane(depth, offset=9) for depth in (0, 10, 20)], "3 slices come more than once"),
    ],
)
def test_slices_that_make_no_stack_are_refused(further, cause):
    with pytest.raises(InputError, match=cause):
        regcore.read_series("cine", [plane(0), plane(10), plane(20), *further])


def test_one_slice_at_two_positions_is_refused():
    noise = np.random.default_rng(0).random((4, 12, 10, 1))
    with pytest.raises(InputError, match=r"file-2 and file-3 .* same images at different positions"):
        regcore.read_series("cine", [plane(0), plane(10).with_frames(noise), plane(20).with_frames(noise)])


def test_a_stack_with_a_doubled_slice_is_refused_and_an_upsampled_one_is_not():
    noise, affine = np.random.default_rng(0).random((12, 10, 5, 4)), np.diag([1.5, 1.5, 8, 1])
    with pytest.raises(InputError, match="slices 2 and 3 of the stack are the same image"):
        regcore.read_series("cine", noise[:, :, [0, 1, 2, 2, 3, 4]], affine=affine)
    assert regcore.read_series("cine", noise.repeat(2, axis=2), affine=affine).grid.shape[2] == 10


def test_a_file_for_each_phase_goes_by_trigger_time(tmp_path):
    order, whole = [0, 3, 1, 2], plane(0)
    philips = {"ConversionSoftware": "dcm2niix", "Manufacturer": "Philips"}
    sidecars = [philips | ({"TriggerDelayTime": 350 * n} if n else {}) for n in order]
    found = regcore.read_series(
        "cine", saved(tmp_path, [Series.on_grid([whole.frames[n]], whole.grid) for n in order], sidecars)
    )
    assert_ramp(found)
    np.testing.assert_allclose(found.times_s, 0.35 * np.arange(4))


def test_bids_times_are_seconds(tmp_path):
    each = saved(
        tmp_path, [plane(0, frames=1, offset=n) for n in range(3)], [{"InversionTime": s} for s in (0.1, 1.1, 3)]
    )
    assert regcore.read_series("mapping", each).facts["inversion_time_ms"].tolist() == [100, 1100, 3000]
    listed = saved(tmp_path, [plane(0, frames=2)], [{"EchoTime": [0.002, 0.004]}])
    assert regcore.read_series("mapping", listed).facts["echo_time_ms"].tolist() == [2, 4]
    first_only = regcore.read_series("mapping", saved(tmp_path, [plane(0)], [{"InversionTime": 0.1}]))
    assert not first_only.facts
    assert "give the DICOM folder" in first_only.notes[0]


@pytest.mark.skipif(not shutil.which("dcm2niix"), reason="needs dcm2niix")
@pytest.mark.parametrize(("vendor", "series"), [("SIEMENS", None), ("Philips", None), ("Philips", 3)])
def test_what_dcm2niix_writes_is_the_stack(tmp_path, vendor, series):
    write(tmp_path / "in", cine(series=series, frames=9, Manufacturer=vendor))
    subprocess.run(["dcm2niix", "-o", tmp_path, tmp_path / "in"], check=True, capture_output=True)
    for given in (tmp_path, sorted(tmp_path.glob("*.nii"))):
        found = regcore.read_series("cine", given)
        assert (found.grid.shape[2], len(found)) == (4, 9)
        assert_ramp(found)
