"""What can be said of a tracked series that has no labels."""

from __future__ import annotations

import numpy as np

from regcore import Check, Findings, Registration, Section, move_points
from regcore_cine.analysis import checks
from regcore_cine.analysis.editing import unlabelled_tools
from regcore_cine.analysis.whole_heart import slice_order_of
from regcore_standard.alignment.views import on_reference_grid
from regcore_standard.viewer import Outlines, View, Viewer, mesh_paths

_LINES = 33


def unlabelled_findings(name: str, registration: Registration) -> Findings:
    """A request for labels, and the images of the series `name`, with the motion in the middle slice."""
    series, grid, frames = registration.series, registration.series.grid, range(len(registration.series))
    across, *within = grid.slices_first
    middle = grid.shape[across] // 2
    lines = [[middle] if axis == across else np.linspace(0, size - 1, _LINES) for axis, size in enumerate(grid.shape)]
    lattice = grid.to_world(np.stack(np.meshgrid(*lines, indexing="ij"), axis=-1).squeeze(across))
    moved = move_points(registration.transform, lattice, frames).reshape(-1, *lattice.shape)
    travel = np.linalg.norm(moved - lattice, axis=-1)
    mesh = mesh_paths({(frame, middle): grid.to_index(moved[frame])[..., within] for frame in frames})
    view = View(
        title="Cine",
        series=name,
        grid=grid,
        images={"cine": series.frames if series.shares_grid else on_reference_grid(series, grid, frames)},
        key_frames={series.reference: "reference"},
        outlines=[Outlines("Motion mesh", mesh, "#35d0ff", width_px=0.75)],
        tools=unlabelled_tools(series),
        most_bytes=25_000 * len(series),
    )
    caption = "The mesh lies in the middle slice, and is square in the reference frame."
    request = (
        f"no left ventricle is known in these images, so there are no volumes and no strain. Draw its wall on frame "
        f"{series.reference} with regcore review DIR, or run again with --labels FILE"
    )
    if grid.ndim == 3:
        width, height = (grid.spacing * grid.shape)[within]
        request += (
            ". If this is a person's short-axis stack, look for wrap-around or poor contrast, and check the pixel "
            f"size: the header makes the images {width:.0f} × {height:.0f} mm"
        )
    order = [slice_order_of(series).check] if grid.ndim == 3 and series.shares_grid else []
    return Findings(
        measures={"largest_motion_mm": travel.max()},
        headline=["largest_motion_mm"],
        checks=[
            Check("ventricle_found", False, request),
            *order,
            checks.folds(series, registration.transform),
            checks.motion(travel.reshape(len(series), -1), "tissue"),
        ],
        meanings={"largest_motion_mm": "The furthest that tissue in the middle slice moves."},
        sections=[Section("Cine", [Viewer([view], caption=caption)])],
    )
