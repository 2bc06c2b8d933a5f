"""Frames drawn from a formula, so that their true motion is known exactly."""

import numpy as np

from regcore import Series, move_points
from tests.grids import oblique_grid

SLICE = oblique_grid((48, 56, 1), left_handed=True)
VOLUME = oblique_grid((32, 36, 14), (1.5, 1.25, 3.0))


def texture(points, grid):
    """Blobs of many sizes, scattered in and round a grid."""
    rng = np.random.default_rng(0)
    local = (points - grid.centre) @ grid.basis.T / grid.extent.max()
    total = np.zeros(points.shape[:-1])
    for _ in range(60 * grid.ndim):
        centre, width = rng.uniform(-0.6, 0.6, grid.ndim), rng.uniform(0.03, 0.1)
        total += rng.choice([-1, 1]) * np.exp(-((local - centre) ** 2).sum(axis=-1) / (2 * width**2))
    return np.tanh(total)


def moving_series(grid, motions, *, other=None, contrast=lambda values: values):
    """Frame 0 on `grid`, and a frame on `other` for each motion, which takes its points back to frame 0's."""
    other = other or grid
    frames = [contrast(texture(back(other.points()), grid)) for back in motions]
    return Series(frames=[texture(grid.points(), grid), *frames], grids=(grid, *[other] * len(motions)))


def mean_error_mm(transform, grid, back, frame=1, share=0.5):
    """Over the middle of the grid."""
    points = grid.to_world(
        (np.array(grid.shape) - 1) * (0.5 + share * np.random.default_rng(0).uniform(-0.5, 0.5, (300, 3)))
    )
    return np.linalg.norm(back(move_points(transform, points, [frame])[0]) - points, axis=-1).mean()


def shifted(grid, *local_mm):
    return lambda points: points - np.array(local_mm[: grid.ndim]) @ grid.basis


def waved(grid, height_mm):
    def back(points):
        local = (points - grid.centre) @ grid.basis.T
        return points - height_mm * np.sin(np.roll(local, 1, axis=-1) * 6 / grid.extent.max()) @ grid.basis

    return back


def loss_table(name):
    """A loss of this name, with the options that it cannot do without."""
    return {"use": name} | ({"terms": {"l2": {}, "lncc": {}}} if name == "sum" else {})
