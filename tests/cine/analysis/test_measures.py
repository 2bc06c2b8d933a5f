import attrs
import numpy as np
import pytest
import torch
from hypothesis import given, settings, strategies as st

from regcore import InputError, Series, Transform
from regcore_cine.analysis.deformation import wall_strain
from regcore_cine.analysis.strain import Strain
from tests.cine.analysis.hearts import (
    STILL,
    analysed,
    flagged,
    keeping,
    measured,
    phantom,
    relabelled,
    segmented,
    stored_as,
)

VIEWS = ("stack", "short-axis", "four-chamber", "two-chamber")


class Linear(Transform):
    """A matrix for each frame, about a centre."""

    def __init__(self, matrices, centre):
        super().__init__()
        self.matrices, self.centre = (torch.tensor(np.array(a), dtype=torch.float32) for a in (matrices, centre))

    def forward(self, points, frames):
        return (points - self.centre) @ self.matrices[frames].mT + self.centre


def squeezed(heart, across, along):
    """Each frame scaled by its own factors across and along the long axis."""
    axial = np.outer(heart.long_axis, heart.long_axis)
    return Linear(
        [a * (np.eye(3) - axial) + b * axial for a, b in np.broadcast(across, along)], heart.series.grid.centre
    )


@pytest.mark.parametrize("left_handed", [False, True])
@pytest.mark.parametrize("view", VIEWS)
def test_strain_curves_match_the_phantoms(view, left_handed):
    heart = phantom(view=view, left_handed=left_handed)
    deformation, truth = wall_strain(heart.series, heart.truth), heart.true_strain()
    assert ("circumferential" in deformation.directions) != view.endswith("chamber")
    assert ("longitudinal" in deformation.directions) != (view == "short-axis")
    for name in deformation.directions:
        np.testing.assert_allclose(deformation.engineering(name), truth[name], atol=0.6)
    assert (deformation.beat.end_diastole, deformation.beat.end_systole) == (0, heart.end_systole)


def test_a_uniform_squeeze_gives_its_own_strain_jacobian_and_ejection_fraction():
    heart = phantom()
    across, along = np.linspace(1, 0.8, 8), np.linspace(1, 0.9, 8)
    found = measured(heart.series, squeezed(heart, across, along))
    expected = {
        "peak_circumferential_engineering_strain_percent": -20,
        "peak_radial_green_lagrange_strain_percent": -18,
        "end_systolic_radial_engineering_strain_percent": -20,
        "peak_systolic_circumferential_strain_rate_per_s": -0.2 / heart.series.times_s[-1],
        "wall_jacobian_mean": 0.576,
        "ejection_fraction_percent": 42.4,
        "peak_twist_deg": 0,
    }
    assert {name: found[name] for name in expected} == pytest.approx(expected, abs=2e-3)


def test_peaks_are_sought_in_systole_and_later_shortening_is_told_apart():
    heart = phantom()
    motion = squeezed(heart, [1, 0.95, 0.9, 0.87, 0.85, 1, 1, 1], [1, 0.9, 0.7, 0.9, 1, 1, 1, 1])
    found = measured(heart.series, motion)
    assert found["end_systolic_frame"] == 2
    assert found["end_systolic_circumferential_engineering_strain_percent"] == pytest.approx(-10, abs=0.01)
    assert found["peak_circumferential_engineering_strain_percent"] == pytest.approx(-10, abs=0.01)
    whole = found["regions"]["global"]["circumferential"]
    assert whole["post_systolic_shortening_percent"] == pytest.approx(5, abs=0.01)
    assert whole["time_to_peak_s"] == pytest.approx(heart.series.times_s[4])
    assert found["circumferential_mechanical_dispersion_ms"] == pytest.approx(0, abs=1e-6)


def test_drift_in_diastole_does_not_turn_a_weak_peak_over():
    heart = phantom()
    found = measured(
        heart.series, squeezed(heart, [1, 0.98, 0.96, 0.98, 1, 1.03, 1.08, 1.04], [1, 1, 0.9, 1, 0.9, 0.8, 0.75, 0.8])
    )
    assert (found["end_diastolic_frame"], found["end_systolic_frame"]) == (0, 2)
    assert found["peak_circumferential_engineering_strain_percent"] == pytest.approx(-4, abs=0.01)


def test_engineering_strain_is_converted_point_by_point():
    heart = phantom()
    deformation = wall_strain(heart.series, heart.truth)
    from_the_mean = 100 * (np.sqrt(1 + deformation.green_lagrange("radial") / 50) - 1)
    assert (from_the_mean - deformation.engineering("radial"))[heart.end_systole] > 0.5


def test_directions_are_right_handed_and_point_outwards_and_to_the_base():
    heart = phantom(left_handed=True)
    deformation = wall_strain(heart.series, heart.truth)
    c, r, along = (deformation.directions[name] for name in ("circumferential", "radial", "longitudinal"))
    np.testing.assert_allclose(along @ heart.long_axis, 1, atol=1e-4)
    np.testing.assert_allclose(np.cross(along, r), c, atol=1e-5)
    outwards = deformation.wall.points - deformation.wall.points.mean(axis=0)
    assert ((outwards * r).sum(axis=1) > 0)[deformation.regions["global"]].all()


@pytest.mark.parametrize("view", ["stack", "four-chamber"])
def test_rigid_motion_gives_no_strain_twist_or_ejection(view):
    heart = phantom(view=view, **STILL, rigid_turn_deg=10 * (view == "stack"), rigid_shift_mm=6)
    deformation = wall_strain(heart.series, heart.truth)
    for stretch in [*deformation.stretches.values(), deformation.jacobian]:
        np.testing.assert_allclose(stretch, 1, atol=1e-4)
    assert abs(deformation.beat.emptying_percent) < 0.01
    assert np.abs(deformation.beat.curves.get("twist_deg", 0)).max() < 0.01


@pytest.mark.parametrize("left_handed", [False, True])
@pytest.mark.parametrize("twist", [15, -15])
def test_twist_is_the_apex_turning_anticlockwise_as_seen_from_the_apex(twist, left_handed):
    heart = phantom(twist_deg=twist, left_handed=left_handed, rigid_turn_deg=8)
    found = measured(heart.series, heart.truth)
    between_thirds = 2 / 3 * 83 / 90  # the cavity is 83 mm long, and the stated twist spans 90 mm
    assert found["peak_twist_deg"] == pytest.approx(twist * between_thirds, abs=0.7)
    assert found["peak_torsion_deg_per_cm"] == pytest.approx(twist / 9, rel=0.1)

    # Someone at the apex looks along the long axis, so anticlockwise for them is a negative turn about it.
    heart = phantom(twist_deg=twist, left_handed=left_handed)
    ring = wall_strain(heart.series, heart.truth).beat.outlines[:, 1, 0]
    spokes = ring - ring.mean(axis=1, keepdims=True)
    assert np.sign(np.cross(spokes[0], spokes[heart.end_systole]).sum(axis=0) @ -heart.long_axis) == np.sign(twist)


@pytest.mark.parametrize("names", [("wall",), ("wall", "cavity")])
@pytest.mark.parametrize("view", ["stack", "four-chamber"])
def test_volumes_match_the_ellipsoid(view, names):
    heart = phantom(view=view)
    found = measured(keeping(heart.series, *names), heart.truth)
    cut_ellipsoid_ml = np.pi * 25**2 * (2 * 65 / 3 + 18 - 18**3 / (3 * 65**2)) / 1000
    assert found["end_diastolic_volume_ml"] == pytest.approx(cut_ellipsoid_ml, rel=0.06)
    assert found["ejection_fraction_percent"] == pytest.approx(62, abs=1.5)


@settings(max_examples=12)
@given(st.sampled_from(VIEWS), st.permutations(range(3)), st.sets(st.integers(0, 2)))
def test_the_stored_order_of_the_axes_changes_nothing(view, order, flips):
    heart = phantom(view=view)
    expected, found = (
        measured(series, heart.truth) for series in (heart.series, stored_as(heart.series, order, flips))
    )
    expected_regions, regions = expected.pop("regions"), found.pop("regions")
    assert found == pytest.approx(expected, abs=0.02, nan_ok=True)
    assert regions.keys() == expected_regions.keys()
    for name, by_direction in regions.items():
        for direction, peaks in by_direction.items():
            assert peaks == pytest.approx(expected_regions[name][direction], abs=0.3, nan_ok=True)


@pytest.mark.parametrize("reference", [2, 3, 5])
def test_any_reference_gives_strain_from_end_diastole(reference):
    heart = phantom(reference=reference)
    findings, notes = analysed(heart.series, heart.truth)
    found = findings.measures
    assert (found["end_diastolic_frame"], found["end_systolic_frame"]) == (0, heart.end_systole)
    for name in ("circumferential", "radial"):
        curve = heart.true_strain()[name]
        assert found[f"peak_{name}_engineering_strain_percent"] == pytest.approx(curve[heart.end_systole], abs=1)
    assert found["ejection_fraction_percent"] == pytest.approx(62, abs=1.5)
    assert found["peak_twist_deg"] == pytest.approx(9.2, abs=1)
    assert "relative to end-diastole, frame 0" in notes
    assert not flagged(findings)


def test_a_reference_that_is_nearly_the_fullest_frame_stays_end_diastole():
    heart = phantom()
    assert measured(heart.series, squeezed(heart, [1, 0.9, 0.7, 0.8, 0.9, 1, 1.03, 1], 1))["end_diastolic_frame"] == 0


@pytest.mark.parametrize("reference", [0, 1])
def test_two_frames_give_strain_and_no_rate(reference):
    heart = phantom(frames=2, reference=reference)
    findings, notes = analysed(heart.series, heart.truth)
    truth = heart.true_strain()["circumferential"][1]
    assert findings.measures["peak_circumferential_engineering_strain_percent"] == pytest.approx(truth, abs=0.6)
    assert np.isnan(findings.tables["strain"]["strain_rate_per_s"]).all()
    assert "no strain rate" in notes


@pytest.mark.parametrize("times", [None, np.arange(8) * 30.0, np.zeros(8)])
def test_times_that_are_missing_or_span_no_heartbeat_give_no_rate(times):
    heart = phantom(view="short-axis")
    findings, notes = analysed(attrs.evolve(heart.series, times_s=times), heart.truth)
    assert not any("rate" in name for name in findings.measures)
    assert "no strain rate" in notes


def _every_other_slice_unlabelled():
    heart = phantom()
    return heart, relabelled(heart.series, heart.series.labels.values * (np.arange(13) % 2))


def _stray_voxels():
    heart = phantom()
    values = heart.series.labels.values.copy()
    values[:2, :2, 6] = heart.series.labels.names["wall"]
    return heart, relabelled(heart.series, values)


def _open_at_the_base():
    heart = phantom()
    series = keeping(heart.series, "wall")
    values = series.labels.values.copy()
    top = np.flatnonzero(values.any(axis=(0, 1)))[-1]
    values[30:, :, top] = 0
    return heart, relabelled(series, values)


def _made(**options):
    return lambda: (phantom(**options), phantom(**options).series)


AWKWARD = {
    "sparse": _made(shape=(56, 52, 6), spacing_mm=(2.0, 2.2, 17.7)),
    "tilted": _made(tilt_deg=20, shape=(56, 56, 15)),
    "isotropic and oblique": _made(shape=(40, 40, 40), spacing_mm=(3, 3, 3), tilt_deg=50),
    "long-axis slices": _made(shape=(56, 56, 15), spacing_mm=(2.0, 2.2, 5.0), tilt_deg=90),
    "breath-holds": _made(breath_hold_mm=2.5),
    "every other slice": _every_other_slice_unlabelled,
    "stray voxels": _stray_voxels,
    "open base": _open_at_the_base,
}


@pytest.mark.parametrize("name", AWKWARD)
def test_awkward_stacks_give_the_same_conclusions(name):
    heart, series = AWKWARD[name]()
    findings, _ = analysed(series, heart.truth)
    found = findings.measures
    for direction in ("circumferential", "radial"):
        curve = heart.true_strain()[direction]
        assert found[f"peak_{direction}_engineering_strain_percent"] == pytest.approx(curve[heart.end_systole], abs=1)
    assert found["ejection_fraction_percent"] == pytest.approx(62, abs=2.5)
    assert found["end_diastolic_volume_ml"] == pytest.approx(120, rel=0.12)
    assert found["peak_twist_deg"] == pytest.approx(9.2, abs=1.5)
    assert not flagged(findings)


class Buckled(Transform):
    def forward(self, points, frames):
        return points + (frames == 5)[:, None, None] * torch.tensor([3.0, 0, 0]) * torch.sin(points[..., :1] / 2)


def test_each_check_can_fire():
    heart = phantom()
    series, still = heart.series, squeezed(heart, np.ones(8), 1)
    assert flagged(analysed(series, heart.truth)[0]) == set()
    assert flagged(analysed(series, still)[0]) == {"motion", "image_match"}
    assert {"folds", "strain_range"} <= flagged(analysed(series, Buckled())[0])
    assert flagged(analysed(series, phantom(ejection_fraction=-0.3, shortening=0).truth)[0]) == {"image_match"}
    assert "wall_volume" in flagged(analysed(series, squeezed(heart, np.linspace(1, 0.9, 8), 1))[0])
    assert flagged(analysed(series.crop(np.s_[:, :, 6:9]), heart.truth)[0]) == {"coverage"}
    alike = Series.on_grid([series.frames[0]] * 8, series.grid, labels=series.labels)
    assert flagged(analysed(alike, still)[0]) == {"motion"}
    assert "tracking_agrees" in flagged(analysed(segmented(series), still)[0])
    assert flagged(analysed(series.crop(np.s_[:, :, 5:]), heart.truth)[0]) == {"coverage"}
    frozen = series.stack()
    frozen[..., 6] = frozen[0, ..., 6] + np.random.default_rng(0).normal(0, 0.01, frozen[..., 6].shape)
    assert flagged(analysed(series.with_frames(frozen), heart.truth)[0]) == {"frozen_slices"}
    assert "labels_fit" in flagged(analysed(relabelled(series, series.labels.values[..., ::-1]), heart.truth)[0])


def test_a_fold_far_from_the_wall_is_flagged():
    class Creased(Transform):
        def forward(self, points, frames):
            beyond = (points - points.new_tensor(series.grid.centre)).norm(dim=-1, keepdim=True) > 65
            return torch.where(beyond, Buckled()(points, frames), points)

    series = phantom(view="short-axis").series
    (check,) = (check for check in analysed(series, Creased())[0].checks if check.name == "folds")
    assert not check.passed
    assert "of the field" in check.detail


def test_wall_thickness_is_given_by_segment():
    heart = phantom(view="short-axis")
    findings, _ = analysed(heart.series, heart.truth)
    cavity, wall = (heart.series.mask(name).sum() * 2.0 * 2.2 for name in ("cavity", "wall"))
    expected = np.sqrt((cavity + wall) / np.pi) - np.sqrt(cavity / np.pi)
    thickness = findings.regional["wall_thickness_mm"]
    assert [thickness[f"segment_{n}"] for n in range(7, 13)] == pytest.approx([expected] * 6, abs=0.6)


@pytest.mark.parametrize("view", ["short-axis", "four-chamber"])
def test_a_slices_wall_may_change_its_area(view):
    heart = phantom(view=view)
    findings, _ = analysed(heart.series, heart.truth)
    assert "wall_volume" not in {check.name for check in findings.checks}


def test_labels_of_another_frame_are_flagged():
    heart = phantom()
    series = heart.series
    frames = np.roll(series.stack(), -heart.end_systole, axis=0)
    findings, _ = analysed(series.with_frames(frames), heart.truth)
    (check,) = (check for check in findings.checks if check.name == "labels_frame")
    assert not check.passed
    assert f"fit frame {len(series) - heart.end_systole} much better" in check.detail


def test_diffusion_frames_are_refused():
    series = phantom().series
    with pytest.raises(InputError, match="use `dtcmr`"):
        Strain().check(Series.on_grid(series.frames[:2], series.grid, facts={"bvalue": np.array([0, 500])}))
