"""The simulator against its own rules, on a drawn heart."""

import functools

import attrs
import numpy as np
import pytest
import torch
from hypothesis import given, settings, strategies as st

from regcore import InputError
from regcore_cine.phantoms.ventricle import Ventricle
from regcore_cine.planes import on_rays, square_of_places
from regcore_cine.simulator.appearance import Appearance
from regcore_cine.simulator.case import simulate_cine
from regcore_cine.simulator.heart import RestingHeart
from regcore_cine.simulator.motion import END_SYSTOLE, Beat
from regcore_heart.wall import wall_of

PLAIN = Appearance(**dict.fromkeys(attrs.fields_dict(Appearance), 0.0) | {"lining_edge_mm": 0.3, "pull_mm": 15})


@functools.cache
def scan(left_handed=False):
    return attrs.evolve(Ventricle(frames=2, left_handed=left_handed).realistic(), noise=0.002).make().series


@functools.cache
def heart():
    return RestingHeart.of(scan())


def in_wall():
    """(N,) places and heights, a little off the planes so that derivatives along the axis are one-sided no more."""
    planes, places = heart().planes, square_of_places(50, 1.6)
    heights = torch.tensor(planes.heights_mm[planes.ringed][1:-1] + 2, dtype=torch.float32)[:, None, None]
    inner, outer = on_rays(heart().outlines[:2], heart().plane_at(heights), places.angle())
    own = (places.abs() > inner + 0.5) & (places.abs() < outer - 0.5)
    return places.expand_as(own)[own], heights.expand_as(own)[own]


def pose_of(seed, **choices):
    return Beat.draw(heart(), np.random.default_rng(seed), **choices).pose(END_SYSTOLE)


@settings(max_examples=15)
@given(st.integers(0, 10_000))
def test_the_images_come_from_where_the_truth_says(seed):
    pose, (places, heights) = pose_of(seed), in_wall()
    now, height = pose.moved(places, heights)
    origin = pose.origin(now, height)
    assert (torch.polar(places.abs(), origin.angle - origin.turned_by) - places).abs().max() < 0.1
    assert (height + origin.descended_by - heights).abs().max() < 0.1
    assert ((origin.radius > origin.inner) & (origin.radius < origin.outer)).all()


@settings(max_examples=15)
@given(st.integers(0, 10_000))
def test_the_wall_keeps_its_volume(seed):
    pose, (places, heights) = pose_of(seed), in_wall()

    def moved(x, y, z):
        now, height = pose.moved(places + complex(x, y), heights + z)
        return torch.column_stack([torch.view_as_real(now), height])

    volumes = torch.stack([(moved(*step) - moved(*-step)) / 0.2 for step in 0.1 * np.eye(3)], dim=-1).det()
    assert 0.9 < volumes.mean() < 1.04 and volumes.std() < 0.06


def test_nothing_has_moved_at_end_diastole():
    places, heights = in_wall()
    now, height = Beat.draw(heart(), np.random.default_rng(0), "late").pose(0).moved(places, heights)
    assert (now - places).abs().max() < 0.01 and torch.equal(height, heights)


def test_twist_takes_either_sign():
    turns = [Beat.draw(heart(), np.random.default_rng(seed)).rotation for seed in range(60)]
    assert 20 < sum(turn[0] > turn[-1] for turn in turns) < 40


def blood_area(pose, appearance):
    planes, places = heart().planes, square_of_places(90, 0.6)
    height = torch.tensor([[[planes.length_mm / 2]]])
    image = appearance.render(pose, places[None], height, np.random.default_rng(0))[0]
    origin = pose.origin(places[None], height)
    return float((image[origin.radius[0] < origin.outer[0] - 2] > 0.62).sum()), float(
        (origin.radius < origin.inner).sum()
    )


@pytest.mark.parametrize("seamless", [0.0, 1.0])
def test_hidden_trabeculae_make_the_cavity_look_smaller_than_it_is(seamless):
    pose = pose_of(1, pattern="even", strength=0.6)
    seen, true = blood_area(pose, PLAIN)
    assert seen == pytest.approx(true, rel=0.06)
    assert 0.3 < blood_area(pose, attrs.evolve(PLAIN, lining=0.25, seamless=seamless))[0] / true < 0.75


@pytest.mark.parametrize("left_handed", [False, True])
def test_a_cases_frames_show_its_true_motion(left_handed):
    made = simulate_cine(scan(left_handed), "healthy", frames=8, seed=3)
    series, truth, frame = made.series, made.truth, made.end_systole
    wall, points = wall_of(series), series.grid.to_world(truth["voxels"])
    moves = truth["displacement_ras_mm"][frame]
    middle = np.abs((points - points.mean(axis=0)) @ wall.axis) < 20

    def brightness(at):
        return series.frames[frame][*np.rint(series.grid.to_index(at[middle])).astype(int).T]

    assert brightness(points + moves).mean() < 0.36 < 0.39 < brightness(points - moves / 2).mean()
    assert (moves @ wall.axis).mean() < -2
    assert -27 < truth["circumferential_percent"][frame].mean() < -12
    assert truth["radial_percent"][frame].mean() > 20
    assert not truth["displacement_ras_mm"][0].round(2).any()


def test_one_slice_is_refused():
    with pytest.raises(InputError, match="needs a short-axis stack"):
        simulate_cine(Ventricle(view="short-axis", frames=2).make().series)
