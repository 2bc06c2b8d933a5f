import numpy as np
import pytest
from scipy.spatial.transform import Rotation

import regcore
from regcore import Grid, running
from regcore.testing import check_solver
from regcore_standard.solvers.search import RigidSearch
from tests.grids import restored
from tests.standard.solvers.scenes import SLICE, VOLUME, mean_error_mm, moving_series, waved


def far_away(grid, scale, then=lambda points: points):
    """A grid of other voxels 300 mm off, and the way back from it: a 25° turn and a sixth of the image."""
    centre, turn = grid.centre + 300 * grid.basis[0], Rotation.from_rotvec(np.radians(25) * grid.normal)
    affine = grid.affine * [0.8, 1.1, 1, 1]
    shape = np.round(np.array(grid.shape) * [scale / 0.8, scale / 1.1, 1]).astype(int)
    affine[:3, 3] = centre - affine[:3, :3] @ (np.array(shape) - 1) / 2
    _, other = restored(np.zeros(shape), Grid(shape, affine), (1, 0, 2), [0])
    return other, lambda points: then(
        (points - centre) @ turn.as_matrix() + grid.centre + grid.basis[1] * grid.extent[1] / 6
    )


def test_search_conforms():
    check_solver(RigidSearch(trials=16))


@pytest.mark.parametrize(("grid", "scale"), [(SLICE, 0.6), (SLICE, 1.5), (VOLUME, 1.0)])
def test_search_finds_a_far_turned_frame_of_the_opposite_contrast(grid, scale):
    other, back = far_away(grid, scale)
    with running(device="cpu") as context:
        found = RigidSearch().solve(moving_series(grid, [back], other=other, contrast=np.negative), None, context)
    assert mean_error_mm(found, grid, back) < 1.5


def test_search_leaves_aligned_frames_in_place():
    with running(device="cpu") as context:
        found = RigidSearch().solve(moving_series(SLICE, [np.copy]), None, context)
    assert mean_error_mm(found, SLICE, np.copy) < 0.5


def test_pair_undoes_a_wave_across_grids_and_contrasts(tmp_path):
    other, back = far_away(SLICE, 1.2, waved(SLICE, 2.0))
    series = moving_series(SLICE, [back], other=other, contrast=lambda values: 900 - 300 * np.exp(values))
    result = regcore.run("pair", series, out=tmp_path / "out", overrides={"stages.deform.sampler.points": 512})
    assert mean_error_mm(result.transform, SLICE, back) < 0.3
    assert [check["name"] for check in result.summary["checks"] if check["passed"]] == ["folds", "overlap", "likeness"]
    assert result.measures["nmi_after"] > 1.3 > result.measures["nmi_before"]
