import numpy as np
import pytest
from scipy.ndimage import map_coordinates
from scipy.spatial.transform import Rotation

import regcore
from regcore import Grid, running
from regcore.specs.registry import registry
from regcore.testing import check_solver
from regcore_standard.solvers.rigid_search import RigidSearch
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


OURS = [entry.name for entry in registry().entries("model") if entry.package == "regcore-imaging"]
DEFORMABLE = [
    name for name in OURS if name not in ("translation", "rigid", "affine", "plane-windows", "from-end-diastole")
]


@pytest.mark.parametrize("model", DEFORMABLE)
def test_any_deformable_model_recovers_a_wave_in_a_real_slice_with_nothing_else_changed(model, data):
    series = regcore.read_nifti(data / "mapping/stone-1-3/frames.nii.gz")
    grid, image = series.grid, series.frames[-1][..., 0]

    def moved(points):
        local = (points - grid.centre) @ grid.basis.T
        return (
            points + 3 / np.sqrt(2) * np.sin(local[..., ::-1] * 2 * np.pi / 120 + (0.5, 1)) @ grid.basis
        )  # by up to 3 mm

    fixed = map_coordinates(image, grid.to_index(moved(grid.points())).T[:2, 0].swapaxes(1, 2), mode="nearest")
    spec = regcore.load_spec("pair", {"stages.deform.model": model})
    found = regcore.register(spec, regcore.Series.on_grid([fixed, image], grid), threads=1)
    points = grid.points()[48:208:4, 48:208:4].reshape(-1, 3)
    assert np.linalg.norm(regcore.move_points(found.transform, points, [1])[0] - moved(points), axis=1).mean() < 0.4
