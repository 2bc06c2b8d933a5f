import sys
from importlib.util import find_spec

import attrs
import numpy as np
import pytest

from regcore import Context, Grid, InputError, Labels, RegcoreError, Series, load_spec, move_points, run, running
from regcore.testing import check_solver
from regcore_elastix import library
from regcore_elastix.images import prepared
from regcore_elastix.solver import Elastix, ParameterMap
from tests.grids import oblique_grid

needs_elastix = pytest.mark.skipif(not find_spec("itk"), reason="needs the extra elastix")
BRIEF = {"MaximumNumberOfIterations": 40, "NumberOfSpatialSamples": 400, "NumberOfSamplesForExactGradient": 400}


def blobs(grids, shifts_mm, reference=0):
    """One smooth pattern, moved along the first grid's axes by each frame's shift."""
    basis, centre = grids[0].basis, grids[0].centre
    spots = np.random.default_rng(0).uniform(-14, 14, (12, len(basis)))
    frames = []
    for grid, shift in zip(grids, shifts_mm, strict=True):
        local = (grid.points() - centre) @ basis.T - shift
        frames.append(200 * np.exp(-np.square(local[..., None, :] - spots).sum(-1) / 40).sum(-1))
    return Series(frames=frames, grids=tuple(grids), reference=reference)


@pytest.fixture
def finished(monkeypatch):
    """elastix's own registration objects, in the order in which the solver ran them."""
    methods, register = [], library.register
    monkeypatch.setattr(library, "register", lambda *given: methods.append(register(*given)) or methods[-1])
    return methods


def by_elastix(method, local, *time):
    return np.array([method.GetCombinationTransform().TransformPoint([*at, *time]) for at in local.tolist()])


def inner_points(grid):
    return np.random.default_rng(1).uniform(-0.3, 0.3, (30, grid.ndim)) * grid.extent


@needs_elastix
@pytest.mark.parametrize(
    ("shape", "left_handed", "names", "frames", "tolerance_mm"),
    [
        ((28, 32, 10), False, ("affine", "bspline"), 2, 1e-3),
        ((28, 32, 10), True, ("translation", "rigid"), 3, 1e-3),
        ((28, 1, 20), True, ("translation", "bspline"), 2, 1e-3),
        ((28, 32, 1), False, ("rigid", "bspline"), 3, 0.02),
    ],
)
def test_fields_move_points_as_elastix_does(finished, shape, left_handed, names, frames, tolerance_mm):
    grid = oblique_grid(shape, left_handed=left_handed)
    other = grid.crop((slice(None, 1, -1), slice(None), slice(None)))
    shifts = np.array([[0, 0, 0], [2.0, -1.5, 1.0], [-1.0, 2.0, 0.5]])[:frames, : grid.ndim]
    series = blobs([grid, other, grid][:frames], shifts)
    solver = Elastix(
        maps=tuple(ParameterMap(default=name, levels=1, spacing_mm=15.0, parameters=BRIEF) for name in names)
    )
    transform = solver.solve(series, None, Context())
    local = inner_points(grid)
    for frame, method in enumerate(finished, 1):
        moved = (move_points(transform, grid.centre + local @ grid.basis, [frame])[0] - grid.centre) @ grid.basis.T
        assert np.abs(moved - by_elastix(method, local)).max() < tolerance_mm
        assert np.linalg.norm((moved - local).mean(axis=0) - shifts[frame]) < 0.5 * np.linalg.norm(shifts[frame])
    assert len(finished) == frames - 1


@needs_elastix
@pytest.mark.parametrize("shape", [(28, 32, 1), (20, 24, 8)])
def test_groupwise_leads_from_the_reference_through_the_mean(finished, shape):
    grid = oblique_grid(shape, left_handed=True)
    shifts = np.outer([1.0, 0, -0.5, 0.5], [1.5, -1.0, 0.5][: grid.ndim])
    series = blobs([grid] * 4, shifts, reference=1)
    solver = Elastix(maps=(ParameterMap(default="groupwise", levels=1, spacing_mm=20.0, parameters=BRIEF),))
    transform = solver.solve(series, None, Context())
    start, end = (by_elastix(finished[0], inner_points(grid), time)[:, :-1] for time in (1, 0))
    moved = (move_points(transform, grid.centre + start @ grid.basis, [0])[0] - grid.centre) @ grid.basis.T
    assert np.abs(moved - end).max() < 0.02
    assert np.linalg.norm((moved - start).mean(axis=0) - shifts[0]) < 0.5 * np.linalg.norm(shifts[0])


@needs_elastix
def test_a_cropped_result_is_stored_and_leaves_the_rest_still(tmp_path):
    grid = oblique_grid((90, 90, 1))
    labels = np.linalg.norm(grid.points() - grid.centre, axis=-1) < 8
    series = attrs.evolve(blobs([grid] * 2, [(0, 0), (2, 0)]), labels=Labels(labels.astype(np.int32)))
    stage = {"margin_mm": 6, "maps": [{"levels": 1, "spacing_mm": 8, "parameters": BRIEF}]}
    result = run({"stages": {"elastix": stage}}, series, out=tmp_path / "out")
    points = np.array([grid.centre, grid.to_world([0, 0, 0])])
    inside, outside = result.move_points(points, [1])[0] - points
    assert inside @ grid.basis[0] > 1
    assert np.abs(outside).max() < 1e-4


@needs_elastix
def test_faults_are_messages():
    series = blobs([oblique_grid((28, 32, 1))] * 2, [(0, 0), (2, 0)])
    with pytest.raises(InputError, match="cannot be stored"):
        Elastix(maps=(ParameterMap(parameters={"BSplineTransformSplineOrder": 1}),)).check(series)
    with pytest.raises(InputError, match="at least 4 frames"):
        Elastix(maps=(ParameterMap(default="groupwise"),)).solve(series, None, Context())
    with pytest.raises(RegcoreError, match=r"elastix failed on frame 1: .*Unheard"):
        Elastix(maps=(ParameterMap(parameters={"Optimizer": "Unheard"}),)).solve(series, None, Context())


@needs_elastix
def test_it_conforms():
    series = blobs([oblique_grid((28, 32, 1))] * 2, [(0, 0), (2, 0)])
    check_solver(Elastix(maps=(ParameterMap(levels=1, spacing_mm=15.0),), iterations=10), series)


@needs_elastix
def test_the_presets_reach_elastix_as_they_are_written():
    series = blobs([oblique_grid((8, 28, 32), (8.0, 1.5, 1.5))] * 2, [0, 1])
    (cine,) = load_spec("cine-elastix").stages["elastix"].maps
    assert " ".join(cine.resolved(series, 0)["ImagePyramidSchedule"]) == "1 4 4 1 2 2 1 1 1"
    (solver,) = load_spec("dtcmr-elastix").stages["slices"].stages.values()
    paper = solver.maps[0].resolved(series, 0)
    assert (paper["FinalGridSpacingInVoxels"], list(paper["NumberOfResolutions"])) == (["16"], ["2"])
    assert "FinalGridSpacingInPhysicalUnits" not in paper


def test_a_missing_extra_names_the_remedy(monkeypatch):
    monkeypatch.setitem(sys.modules, "itk", None)
    with pytest.raises(InputError, match=r'pip install "\.\[elastix\]"'):
        Elastix().check(blobs([oblique_grid()] * 2, [0, 1]))


def test_a_sheared_series_is_squared_in_place():
    affine = oblique_grid().affine
    affine[:3, 2] += 0.3 * affine[:3, 0]
    square = prepared(blobs([Grid((20, 24, 8), affine)] * 2, [0, 1]), None, None)
    directions = square.grid.affine[:3, :3] / square.grid.spacing
    assert np.allclose(directions.T @ directions, np.eye(3))
    expected = blobs(square.grids, [0, 1]).stack()
    assert np.abs(square.stack() - expected)[:, 2:-2].max() < 0.03 * expected.max()


@needs_elastix
def test_it_runs_on_several_threads():
    grid, shift = oblique_grid((28, 32, 1)), np.array([2.0, -1.5])
    solver = Elastix(maps=(ParameterMap(levels=1, spacing_mm=15.0, parameters=BRIEF),))
    with running(threads=2) as context:
        transform = solver.solve(blobs([grid, grid], [0 * shift, shift]), None, context)
    found = (move_points(transform, [grid.centre], [1])[0, 0] - grid.centre) @ grid.basis.T
    assert np.linalg.norm(found - shift) < 0.5 * np.linalg.norm(shift)
