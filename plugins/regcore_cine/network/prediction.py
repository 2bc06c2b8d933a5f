"""Showing the network every slice of every frame."""

from __future__ import annotations

import numpy as np
import torch
from torch import Tensor

from regcore import Context, Series, sample
from regcore_cine.network.field import WindowsField
from regcore_cine.network.network import (
    MOVED,
    PIXELS_PER_RADIUS,
    RESTING,
    SIDE,
    STEP_PIXELS,
    MotionNetwork,
    network_input,
)
from regcore_cine.planes import Planes, on_rays, square_of_places

_WINDOWS_PER_BATCH = {"cpu": 32, "cuda": 2048}  # what fits a processor's cache; a whole beat on a GPU
_FADE_PIXELS = 12.0  # from the epicardium to where the surroundings are taken to be still


@torch.no_grad()
def predict(network: MotionNetwork, series: Series, planes: Planes, context: Context) -> WindowsField:
    """The motion from the series' reference, which is end-diastole, to every frame."""
    device, pixel_mm = context.device, planes.radius_mm / PIXELS_PER_RADIUS
    places, step = square_of_places(SIDE, pixel_mm), max(1, round(STEP_PIXELS * pixel_mm / planes.gap_mm))
    points = planes.points(places)
    box = series.grid.box_around(points[:, :: SIDE - 1, :: SIDE - 1].reshape(-1, 3).numpy())
    frames = torch.from_numpy(series.crop(box).stack()).to(device)
    windows = sample(frames, series.grid.crop(box), points.to(device).expand(len(frames), -1, -1, -1, -1))

    rings = np.flatnonzero(planes.ringed)
    own = torch.arange(rings[0], rings[-1] + 1)
    resting, moved = (
        (own[:, None] + step * torch.tensor(steps)).clamp(0, len(points) - 1).to(device) for steps in (RESTING, MOVED)
    )
    beyond = (
        ((places.abs() - on_rays(planes.radii, own[:, None, None], places.angle())) / pixel_mm)
        .transpose(0, 1)
        .to(device)
    )
    heights = torch.tensor(planes.heights_mm[own] / planes.length_mm, dtype=torch.float32, device=device).reshape(-1)
    others = torch.tensor([frame for frame in range(len(series)) if frame != series.reference], device=device)
    batches = torch.cartesian_prod(others, torch.arange(len(own), device=device)).split(_WINDOWS_PER_BATCH[device.type])
    found = windows.new_zeros(len(series), len(own), 3, SIDE, SIDE)
    for index in context.steps(len(batches), "predicting the motion"):
        frame, plane = batches[index].T
        shown = network_input(
            windows[series.reference][resting[plane]],
            windows[frame[:, None], moved[plane]],
            beyond[plane],
            heights[plane],
            step * planes.gap_mm / pixel_mm,
        )
        found[frame, plane] = network(shown)
    found[:, :, :2] += found[:, :, 2:] * _lean(planes).to(found)[:, None, None]
    to_edge = SIDE / 2 - 0.5 - torch.view_as_real(places).abs().amax(dim=-1).to(device) / pixel_mm
    outside = (beyond[:, 1:] - 1).clamp(min=0)
    fade = torch.cos(
        torch.pi / 2 * (outside / (outside + to_edge + 1e-6).clamp(max=_FADE_PIXELS)).clamp(max=1)
    ).square()
    return WindowsField.of(planes, (found * fade * pixel_mm).cpu(), pixel_mm, series.reference)


def _lean(planes: Planes) -> Tensor:
    """(2,) the slope of the line through the rings' centres. Tissue descends along it, and the windows hide that."""
    centres = planes.centres[planes.ringed] @ planes.axes.T
    return torch.from_numpy(np.polyfit(centres[:, 2], centres[:, :2], 1)[0] if len(centres) > 2 else np.zeros(2))
