"""What can be said of a tracked series that has no labels."""

from __future__ import annotations

import numpy as np

from regcore import Check, Findings, Registration, Section, move_points
from regcore_cine.analysis import checks
from regcore_cine.analysis.panels import Panel
from regcore_cine.analysis.pictures import SPOKES, Strip
from regcore_cine.analysis.whole_heart import slice_order_of
from regcore_standard.plotting import Lines

_LINES = 33


def unlabelled_findings(registration: Registration) -> Findings:
    """A request for labels, and a film of the motion in the middle slice."""
    series, grid, frames = registration.series, registration.series.grid, range(len(registration.series))
    middle = grid.crop(grid.slice_box(grid.shape[grid.slice_axis] // 2))
    panel = Panel(middle.centre, middle.basis, middle.extent.min())
    lattice = panel.points(_LINES)
    travel = np.linalg.norm(move_points(registration.transform, lattice, frames) - lattice.reshape(-1, 3), axis=-1)
    moved = panel.project(move_points(registration.transform, lattice, frames).reshape(-1, *lattice.shape))
    film = Strip(series, [panel]).film(
        lambda _, frame: [Lines([*moved[frame], *moved[frame].swapaxes(0, 1)], SPOKES, 0.5)],
        {series.reference: "reference"},
        "The middle slice, under a grid that is square in the reference frame.",
    )
    request = (
        f"no left ventricle is known in these images, so there are no volumes and no strain. Draw its wall on frame "
        f"{series.reference}, and run again with --labels FILE"
    )
    if grid.ndim == 3:
        request += (
            ". If this is a person's short-axis stack, look for wrap-around or poor contrast, and check the pixel size: "
            f"the header makes the images {' × '.join(f'{size:.0f}' for size in np.delete(grid.spacing * grid.shape, grid.slice_axis))} mm"
        )
    order = [slice_order_of(series).check] if grid.ndim == 3 and series.shares_grid else []
    return Findings(
        measures={"largest_motion_mm": travel.max()},
        headline=["largest_motion_mm"],
        checks=[
            Check("ventricle_found", False, request),
            *order,
            checks.folds(series, registration.transform),
            checks.motion(travel, "tissue"),
        ],
        meanings={"largest_motion_mm": "The furthest that tissue in the middle slice moves."},
        sections=[Section("Tracking", [film])],
    )
