"""A whole simulated cine of a real heart, with the truth to score a method against."""

from __future__ import annotations

from typing import Literal

import attrs
import numpy as np
import torch
from torch import Tensor

from regcore import Array, InputError, Labels, Series
from regcore_cine.simulator.appearance import Appearance
from regcore_cine.simulator.heart import RestingHeart
from regcore_cine.simulator.motion import END_SYSTOLE, Beat, Pattern, Pose
from regcore_heart.wall import CAP, wall_of
from regcore_heart.wall.geometry import in_plane

Kind = Literal["healthy", "failing", "weak", "late"]
"""Even and strong, even and weak, with a weak sector, or with a late one."""

_KINDS: dict[Kind, tuple[Pattern, float, float]] = {  # and the range of the beat's strength
    "healthy": ("even", 0.55, 0.95),
    "failing": ("even", 0.05, 0.35),
    "weak": ("weak", 0.45, 0.85),
    "late": ("late", 0.45, 0.85),
}
_SHOWN_RADII = 2.4  # of the epicardium, round the ventricle's centre
_BEAT_S = 0.9
_LINE_MM = 0.05  # the length over which true strain is taken


@attrs.frozen(eq=False, kw_only=True)
class SimulatedCine:
    series: Series
    """With end-diastole as frame 0, and its labels."""
    end_systole: int
    truth: dict[str, Array]
    """For N wall voxels of frame 0: `voxels` (N, 3), `displacement_ras_mm` (F, N, 3), and the engineering strains
    `circumferential_percent` and `radial_percent` (F, N). A slice's offset from the others is a breath-hold shift."""


def simulate_cine(scan: Series, kind: Kind = "healthy", frames: int = 20, seed: int = 0) -> SimulatedCine:
    """Set a short-axis stack in motion. Its reference frame must be end-diastole, with the wall and cavity labelled."""
    heart, rng = RestingHeart.of(scan, reach=1.5 * _SHOWN_RADII), np.random.default_rng(seed)
    planes, grid = heart.planes, scan.grid
    if abs(planes.axes[2] @ grid.normal) < 1 - 1e-6 or abs(planes.gap_mm - grid.spacing[grid.slice_axis]) > 0.01:
        raise InputError("simulated motion needs slices that are thick, and across the ventricle's long axis")
    margin_mm = np.where(np.arange(3) == grid.slice_axis, 0, _SHOWN_RADII * planes.radius_mm)
    scan = scan.crop(grid.box_around(planes.centres, margin_mm))
    pattern, weakest, strongest = _KINDS[kind]
    beat, appearance = Beat.draw(heart, rng, pattern, rng.uniform(weakest, strongest)), Appearance.draw(rng)
    poses = [beat.pose(frame / frames) for frame in range(frames)]

    def located(points: Array) -> tuple[Tensor, Tensor]:
        plane = np.rint((points - planes.centres[0]) @ planes.axes[2] / planes.gap_mm).astype(int)
        places = in_plane(points - planes.centres[plane], planes.axes[2])
        return torch.from_numpy(places.astype(np.complex64)), torch.from_numpy(planes.heights_mm[plane]).float()

    pixels = located(np.moveaxis(scan.grid.points(), grid.slice_axis, 0))
    images = [appearance.render(pose, *pixels, rng).abs().movedim(0, grid.slice_axis) for pose in poses]
    assert scan.labels is not None
    series = Series.on_grid(
        heart.blood_level * np.array([image.numpy() for image in images]),
        scan.grid,
        times_s=_BEAT_S * np.arange(frames) / frames,
        labels=Labels(scan.labels.values, scan.labels.names),
    )
    wall = wall_of(series)
    ringed = wall.levels != CAP
    places, heights = located(wall.points[ringed])

    def displacement(pose: Pose, line: Array | float = 0) -> Array:
        start = places + torch.as_tensor(line, dtype=places.dtype)
        now, height = pose.moved(start, heights)
        return np.asarray(torch.column_stack([torch.view_as_real(now - start), height - heights]).numpy() @ planes.axes)

    truth = {"voxels": wall.voxels[ringed], "displacement_ras_mm": np.array([displacement(pose) for pose in poses])}
    for name, lines in {"circumferential": wall.along[ringed], "radial": wall.radial[ringed]}.items():
        half = in_plane(lines, wall.axis) * _LINE_MM / 2
        moved = np.array([lines + (displacement(pose, half) - displacement(pose, -half)) / _LINE_MM for pose in poses])
        truth[f"{name}_percent"] = 100 * (np.linalg.norm(moved, axis=-1) - 1)
    return SimulatedCine(series=series, end_systole=round(END_SYSTOLE * frames), truth=truth)
