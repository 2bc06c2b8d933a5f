"""Results with an analytic transform, so that what is moved or exported has a known answer."""

import numpy as np

import regcore
from regcore import Grid, Series, component
from tests.core.toys import stretching
from tests.grids import oblique_grid

RATE, WAVE = 0.03, 0.8
GRIDS = {
    "right-handed": oblique_grid((28, 32, 10)),
    "left-handed": oblique_grid((28, 32, 10), left_handed=True),
    "slice": oblique_grid((28, 32, 1)),
    "left-handed slice": oblique_grid((28, 32, 1), left_handed=True),
    "sagittal slice": oblique_grid((1, 28, 32), (4.0, 1.5, 1.25)),
}


@component
class Waves:
    rate: float = RATE
    wave: float = WAVE

    def solve(self, series, earlier, context):
        return stretching(series.grid, self.rate, self.wave, len(series), series.reference)


regcore.registry().add("solver", "toy-waves", Waves)


def true_position(grid, points, frame):
    local = (points - grid.centre) @ grid.basis.T
    return points + frame * (RATE * local + WAVE * np.sin(local[..., ::-1] / 10)) @ grid.basis


def ring_labels(grid):
    radius = np.linalg.norm((grid.points() - grid.centre) @ grid.basis[:2].T, axis=-1)
    return np.select([radius < 8, radius < 14], [3, 2]).astype(np.int32)


def make_result(folder, grid, *, others=None, labels=None, times_s=None, analyses=None, **motion):
    """Three frames of noise. `others` is the grid of the two that move."""
    grids = (grid, others or grid, others or grid)
    frames = [np.random.default_rng(0).random(each.shape) + index for index, each in enumerate(grids)]
    spec = {"stages": {"toy-waves": motion}, "analyses": analyses or {}}
    return regcore.run(spec, Series(frames=frames, grids=grids, times_s=times_s), out=folder, labels=labels)


def shifted(grid, shape, spacing):
    """Another grid about the same centre, with the world's axes."""
    affine = np.diag([*spacing, 1.0])
    affine[:3, 3] = grid.centre - (np.array(shape) - 1) / 2 * spacing
    return Grid(shape, affine)
