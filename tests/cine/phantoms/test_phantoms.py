import numpy as np
import pytest
import torch
from hypothesis import given, strategies as st

from regcore import jacobians, move_points, warp
from regcore_cine.phantoms.motion import Beat
from regcore_cine.phantoms.ring import ring
from regcore_cine.phantoms.study import CineStudy
from regcore_cine.phantoms.ventricle import Ventricle
from regcore_heart.structures import STRUCTURES

SMALL = {"shape": (60, 60, 12), "spacing_mm": (2.0, 2.0, 8.0), "thickness_mm": 1.0, "frames": 3}


def wall_points(series):
    return series.grid.to_world(np.argwhere(series.mask("wall")))


def test_the_ring_keeps_its_area_and_contracts_as_in_the_paper():
    pair = ring()
    np.testing.assert_allclose(np.linalg.det(jacobians(pair.truth, wall_points(pair.series), [1])), 1, atol=1e-4)
    moved = move_points(pair.truth, [(65, 50, 0), (50, 82, 0)], [1])[0]
    np.testing.assert_allclose(np.linalg.norm(moved - (50, 50, 0), axis=1), (10, np.sqrt(32**2 - 125)), rtol=1e-5)


def test_the_rings_truth_registers_its_images():
    pair = ring(noise=0)
    wall, (reference, template) = pair.series.mask("wall"), pair.series.frames
    assert np.abs(warp(pair.series, pair.truth)[1] - reference)[wall].max() < 0.01
    assert np.abs(template - reference)[wall].max() > 0.3


@given(st.floats(0, 0.75), st.floats(0, 0.25), st.floats(-30, 30), st.floats(0, 1))
def test_a_beat_can_be_undone(ejection_fraction, shortening, twist_deg, amount):
    beat = Beat(
        ejection_fraction=ejection_fraction,
        shortening=shortening,
        twist_deg=twist_deg,
        rigid_turn_deg=0,
        rigid_shift_mm=0,
    )
    points, amount = torch.tensor(np.random.default_rng(0).uniform(-75, 75, (500, 3))), torch.tensor([[amount]])
    torch.testing.assert_close(beat.undeform(beat.deform(points, amount), amount), points, atol=1e-4, rtol=0)


def test_the_ventricles_wall_keeps_its_volume_and_its_cavity_ejects_what_was_asked():
    heart = Ventricle(**SMALL | {"shape": (44, 44, 48), "spacing_mm": (2.3, 2.3, 2.0)}, ejection_fraction=0.5).make()
    determinants = np.linalg.det(jacobians(heart.truth, wall_points(heart.series), range(3)))
    np.testing.assert_allclose(determinants, 1, atol=1e-3)
    full, emptied = ((heart.labels_in(f) == STRUCTURES["cavity"]).sum() for f in (0, heart.end_systole))
    assert 1 - emptied / full == pytest.approx(0.5, abs=0.015)


@pytest.mark.parametrize("options", [{}, {"reference": 1, "left_handed": True, "rigid_turn_deg": 5, "tilt_deg": 10}])
def test_the_ventricles_truth_registers_its_images(options):
    heart = Ventricle(**SMALL | {"shape": (56, 56, 40), "spacing_mm": (2.0, 2.0, 2.5), "noise": 0} | options).make()
    series, wall = heart.series, heart.series.mask("wall")
    other = 1 - series.reference
    before, after = (
        np.abs(frame - series.frames[series.reference])[wall].mean()
        for frame in (series.frames[other], warp(series, heart.truth)[other])
    )
    assert after < 0.2 * before


def test_a_seed_fixes_the_images():
    first, again, other = (Ventricle(**SMALL, view="short-axis", seed=seed).make().series.stack() for seed in (1, 1, 2))
    assert np.array_equal(first, again)
    assert not np.array_equal(first, other)


def test_a_studys_right_ventricle_ejects_in_its_labels_and_its_images():
    still, beating = (CineStudy(seed=1, frames=8, free_wall_mm=mm).make() for mm in (0, 13))
    frame = beating.end_systole()
    before, after = (own.labels_in("stack", frame) for own in (still, beating))
    emptied = (before == STRUCTURES["right_ventricle"]) & (after == 0)
    assert np.array_equal(before[before > 1], after[before > 1])
    assert 0.4 < emptied.sum() / (before == STRUCTURES["right_ventricle"]).sum() < 0.7
    blood, left = (np.median(own.series["stack"].frames[frame][emptied]) for own in (still, beating))
    assert left < 0.7 * blood


@pytest.mark.parametrize("segment", [None, 3, 15])
def test_a_studys_wall_keeps_its_volume_and_its_images_follow_its_motion(segment):
    phantom = CineStudy(seed=1, frames=8, akinetic_segment=segment).make()
    truth, frame = phantom.truth["stack"], phantom.end_systole()
    points = truth.centres()[torch.from_numpy(phantom.labels_in("stack") == 2)][::20]
    assert np.linalg.det(jacobians(truth.motion, points.numpy(), [frame])) == pytest.approx(1, abs=0.01)
    moved = truth.motion(points, torch.tensor([frame]))[0]
    assert (truth.motion.material(moved, frame) - truth.motion.material(points, 0)).abs().max() < 0.05
    if segment:
        assert all(abs(own[segment]) < abs(own[0]) / 3 for own in phantom.true_strain().values())
