"""The tracker's parts against analytic truth and finite differences."""

import numpy as np
import pytest
import torch
from hypothesis import given, settings
from hypothesis import strategies as st
from scipy.spatial.transform import Rotation

from regcore import Domain, Grid, Transform
from regcore.testing import check_model
from regcore.testing.examples import example_series
from regcore_cine.tracking import evidence, schedule
from regcore_cine.tracking.bending import Bending
from regcore_cine.tracking.courses import key_frames, principal_courses, whitened
from regcore_cine.tracking.field import MotionModes
from regcore_cine.tracking.lbfgs import minimise
from regcore_cine.tracking.matching import Matching
from regcore_cine.tracking.region import find_region
from regcore_cine.tracking.spectrum import Spectrum
from regcore_cine.tracking.tissue import Tissue


def _parts(ndim):
    series = example_series(ndim)
    region = find_region(series, 10.0, torch.device("cpu"))
    field = MotionModes().build(Domain(region.grid, 3, series.reference)).requires_grad_(False)
    return region, Spectrum(field, 20.0), torch.tensor([[1.0, 0.3], [0, 0], [-0.5, 1]]), torch.tensor([2, 0])


def _linear_motion(spectrum, gradient):
    """One mode's amplitudes for u = gradient @ x."""
    nodes = torch.cartesian_prod(*spectrum.nodes)[:, spectrum.flat_axes :]
    values = (nodes @ torch.tensor(gradient, dtype=torch.float32).T).reshape(*map(len, spectrum.nodes), -1)
    return spectrum.amplitudes(values)[..., None]


def test_the_model_conforms():
    check_model(MotionModes())


def test_motion_fades_smoothly_to_nothing_and_keeps_its_exact_jacobian():
    field = MotionModes(fade_mm=20.0).build(Domain(Grid((10, 12, 4), np.diag([2, 2, 8, 1])), 2, 0))
    field.requires_grad_(False).coefficients.normal_(2.0, 0.5, generator=torch.Generator().manual_seed(0))
    points = field.centre + torch.linspace(0, 45, 300)[:, None] * torch.tensor([0.7, -0.6, 0.9])
    moved, jacobian = field.with_jacobian(points, torch.tensor([1]))
    assert (moved[0, 0] - points[0]).norm() > 2
    assert torch.equal(moved[0, -1], points[-1])
    assert jacobian.diff(dim=1).abs().max() < 0.02
    assert torch.allclose(jacobian, Transform.with_jacobian(field, points, torch.tensor([1]))[1], atol=1e-4)


@pytest.mark.parametrize("ndim", [2, 3])
@pytest.mark.parametrize("name", ["matching", "tissue", "bending"])
def test_hand_written_gradients_match_finite_differences(name, ndim):
    region, spectrum, courses, frames = _parts(ndim)
    level = (schedule.SLICE if ndim == 2 else schedule.STACK)[2]
    term = {
        "matching": lambda: Matching(region, evidence.within_slices(region), level, spectrum, courses, frames),
        "tissue": lambda: Tissue(region, spectrum, courses[frames], 0.1, 3.0),
        "bending": lambda: Bending(region, spectrum, 1.0, 10.0, 2),
    }[name]()
    generator = torch.Generator().manual_seed(0)
    amplitudes, noise = torch.randn(2, *spectrum.mass.shape, ndim, 2, generator=generator)
    gradient = term(4 * amplitudes)[1]
    step = 0.003 * (gradient / gradient.std() + noise)
    change = term(4 * amplitudes + step)[0] - term(4 * amplitudes - step)[0]
    assert float(change / 2) == pytest.approx(float((gradient * step).sum()), rel=0.02)


@settings(max_examples=10, deadline=None, derandomize=True)
@given(st.tuples(*[st.floats(-1, 1)] * 3))
def test_a_rigid_turn_costs_the_tissue_nothing(turn):
    region, spectrum, _, _ = _parts(3)
    tissue = Tissue(region, spectrum, torch.ones(1, 1), 4.0, 4.0)
    turned = tissue(_linear_motion(spectrum, Rotation.from_rotvec(turn).as_matrix() - np.eye(3)))[0]
    assert turned < 1e-4 * tissue(_linear_motion(spectrum, 0.1 * np.eye(3)))[0]


@pytest.mark.parametrize(("ndim", "penalty"), [(3, 4 * 0.331**2), (2, 0.0)])
def test_only_a_stack_resists_swelling(ndim, penalty):
    region, spectrum, _, _ = _parts(ndim)
    tissue = Tissue(region, spectrum, torch.ones(1, 1), 4.0, 3.0)
    value = tissue(_linear_motion(spectrum, 0.1 * np.eye(ndim)))[0]
    assert float(value / tissue.wall.sum()) == pytest.approx(penalty, abs=1e-3)


def test_shortening_and_contraction_do_not_count_as_bending():
    region, spectrum, _, _ = _parts(3)
    bending = Bending(region, spectrum, 1.0, 1.0, 1)
    contraction = bending.contractions[..., :1]
    free = contraction + _linear_motion(spectrum, np.diag([-0.2, 0, 0]))
    assert bending(free)[0] < 1e-3 * (bending.weights * contraction.square()).sum()


@settings(max_examples=25, deadline=None, derandomize=True)
@given(st.integers(2, 40), st.integers(0, 5), st.integers(0, 1000), st.booleans())
def test_key_frames_determine_every_course_whatever_the_rank(count, rank, seed, peaks):
    reference = seed % count
    motion = torch.randn(count, rank, generator=torch.Generator().manual_seed(seed))
    motion = motion - motion[reference]
    courses, sizes = principal_courses(motion @ motion.T, 5, reference)
    frames = key_frames(courses, sizes, 8, reference, peaks)
    courses = whitened(courses, frames)
    assert reference not in frames and len(frames.unique()) == min(8, count - 1)
    assert not courses[reference].any()
    assert torch.allclose(courses @ (courses[frames].T @ motion[frames]) / len(frames), motion, atol=1e-3)


def test_lbfgs_finds_the_bottom_of_rosenbrocks_valley():
    def valley(at):
        x, y = at
        value = 1 + (1 - x) ** 2 + 100 * (y - x * x) ** 2
        return float(value), torch.stack([2 * (x - 1) - 400 * x * (y - x * x), 200 * (y - x * x)])

    best, values = minimise(valley, torch.tensor([-1.2, 1.0], dtype=torch.float64), range(1000))
    assert best.tolist() == pytest.approx([1, 1], abs=0.01)
    assert values == sorted(values, reverse=True) and len(values) < 1000
