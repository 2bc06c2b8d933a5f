"""What can be said of a tracked series that has no labels."""

from __future__ import annotations

import numpy as np

from regcore import Findings, Registration, Section, jacobians, move_points
from regcore_cine.analysis import checks
from regcore_cine.analysis.panels import Panel
from regcore_cine.analysis.pictures import SPOKES, Strip
from regcore_standard.numerics.determinants import determinant
from regcore_standard.plotting import Lines

_LINES = 33
_CHECKED_SLICES = 5


def unlabelled_findings(registration: Registration) -> Findings:
    """Checks on a coarse lattice, and a film of it in the middle slice."""
    series, grid, frames = registration.series, registration.series.grid, range(len(registration.series))
    middle = grid.crop(grid.slice_box(grid.shape[grid.slice_axis] // 2))
    panel = Panel(middle.centre, middle.basis, middle.extent.min())
    lattice = panel.points(_LINES)
    slices = np.unique(np.linspace(0, grid.shape[grid.slice_axis] - 1, _CHECKED_SLICES).round())
    offsets = np.outer(slices - grid.shape[grid.slice_axis] // 2, grid.affine[:3, grid.slice_axis])
    points = (lattice + offsets[:, None, None]).reshape(-1, 3)
    travel = np.linalg.norm(move_points(registration.transform, points, frames) - points, axis=-1).max(axis=1)
    moved = panel.project(move_points(registration.transform, lattice, frames).reshape(-1, *lattice.shape))
    film = Strip(series, [panel]).film(
        lambda _, frame: [Lines([*moved[frame], *moved[frame].swapaxes(0, 1)], SPOKES, 0.5)],
        {series.reference: "reference"},
        "The middle slice, under a grid that is square in the reference frame.",
    )
    determinants = determinant(jacobians(registration.transform, points, frames))
    return Findings(
        measures={"largest_motion_mm": travel.max()},
        headline=["largest_motion_mm"],
        checks=[checks.folds(determinants, "on a coarse lattice"), checks.motion(travel, "tissue")],
        sections=[Section("Tracking", [film])],
    )
