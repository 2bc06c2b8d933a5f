"""Cines that outlast a beat, and those whose instance numbers say nothing."""

from itertools import permutations

import attrs
import numpy as np
import pytest

from regcore_standard.dicom.folder import read_folder
from regcore_standard.dicom.phases import arrange_phases
from regcore_standard.dicom.scans import find_scans
from regcore_standard.dicom.slices import ordered_slices
from tests.standard.dicom.scanner import FOUR_CHAMBER, assert_ramp, cine_slice, image, write

STEP_MS, FRAMES = 110, 26


def clock(n):
    return f"1030{10 + n * STEP_MS / 1000:06.3f}"


@pytest.mark.parametrize(
    "stated",
    [
        lambda n: {"TriggerTime": STEP_MS * n},
        lambda n: {"TriggerTime": STEP_MS * n, "AcquisitionTime": clock(n), "CardiacNumberOfImages": 1},
        lambda n: {"TriggerTime": STEP_MS * n % 940},
        lambda n: {"TriggerTime": STEP_MS * n % 880, "AcquisitionTime": clock(n)},
        lambda n: {"AcquisitionTime": clock(n)},
    ],
    ids=["running on", "and timed", "restarting", "restarting in step", "not gated"],
)
def test_a_real_time_cine_of_several_beats_is_a_cine(read, stated):
    stack = [
        image(8 * z, n, SeriesNumber=z + 1, InstanceNumber=n, **stated(n)) for z in range(2) for n in range(FRAMES)
    ]
    found = read(stack + cine_slice(0, 9, axes=FOUR_CHAMBER), content="cine")
    assert (found.grid.shape[2], len(found)) == (2, FRAMES)
    assert_ramp(found)
    np.testing.assert_allclose(found.times_s, np.arange(FRAMES) * STEP_MS / 1000, atol=1e-6)


@pytest.mark.parametrize(
    ("triggers_ms", "stated"),
    [([0, 50, 100], 0), ([0, 50, 100, 150], 0), ([0, 48, 101, 150, 199], 0), ([0, 40, 330, 700], 4)],
)
def test_few_frames_go_by_trigger_time_however_they_are_numbered(tmp_path, triggers_ms, stated):
    write(tmp_path, [image(TriggerTime=ms, CardiacNumberOfImages=stated) for ms in triggers_ms])
    images = sorted(read_folder(tmp_path).images, key=lambda one: one.trigger_ms)
    for numbers in permutations(range(len(images))):
        renumbered = [
            attrs.evolve(p, file=attrs.evolve(p.file, instance=n)) for p, n in zip(images, numbers, strict=True)
        ]
        (scan,) = find_scans(renumbered)
        (one,), notes = arrange_phases(scan, ordered_slices(scan, None))
        assert ([p.trigger_ms for p in one.images], notes) == (triggers_ms, [])
