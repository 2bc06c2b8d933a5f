"""The simulated heart at end-diastole.

Heart coordinates are right-handed millimetres: x towards the right ventricle, y anterior, z from apex to base.
"""

from __future__ import annotations

import torch
from torch import Tensor
from torch.nn.functional import avg_pool3d, grid_sample

from regcore_heart.structures import CAVITY, RIGHT_VENTRICLE, WALL

ENDOCARDIUM_MM = (25.0, 25.0, 65.0)
EPICARDIUM_MM = (34.0, 34.0, 72.0)
"""Semi-axes of two ellipsoids about the origin."""
BASE_MM = 18.0

_RV_CENTRE_MM, _RV_MM, _RV_WALL_MM = (22.0, 0.0, 4.0), (36.0, 36.0, 58.0), 3.5
_ATRIUM_CENTRE_MM, _ATRIUM_MM = (0.0, 0.0, 36.0), (27.0, 27.0, 28.0)
_VALVE_MM = 2.5
_STILL_BEYOND_MM = 28.0
_BLOOD, _MUSCLE, _VALVE, _SURROUNDINGS = 0.9, 0.25, 0.55, 0.5
_TEXTURE_CELLS, _TEXTURE_SPAN_MM = 72, 180.0


def _outside(points: Tensor, semi_axes: tuple[float, ...], centre: tuple[float, ...] = (0, 0, 0)) -> Tensor:
    """Signed distance from an ellipsoid, exact to first order at its surface."""
    inverse = 1 / points.new_tensor(semi_axes).square()
    squares = (points - points.new_tensor(centre)).square() + 1e-6
    level = (squares @ inverse).sqrt()
    return (level - 1) * level / (squares @ inverse.square()).sqrt()


def _outside_right(points: Tensor, inwards_mm: float) -> Tensor:
    return _outside(points, _RV_MM, (_RV_CENTRE_MM[0] - inwards_mm, *_RV_CENTRE_MM[1:]))


def labels_at(points: Tensor, inwards_mm: float = 0.0) -> Tensor:
    """The values of `STRUCTURES` at (..., 3) points, with the right free wall so far towards the septum."""
    labels = (_outside_right(points, inwards_mm) < 0).int() * RIGHT_VENTRICLE
    labels[_outside(points, EPICARDIUM_MM) < 0] = WALL
    labels[_outside(points, ENDOCARDIUM_MM) < 0] = CAVITY
    return labels * (points[..., 2] < BASE_MM)


def segments_at(points: Tensor) -> Tensor:
    """The AHA segment of each of (..., 3) points, were it in the wall."""
    x, y, z = points.unbind(-1)
    third = ((BASE_MM - z) * 3 / (BASE_MM + ENDOCARDIUM_MM[2])).floor().clamp(0, 3).long()
    from_anterior = torch.atan2(x, y).rad2deg()
    sixth, quarter = (((from_anterior * count / 360).round() % count).int() for count in (6, 4))
    return torch.stack([1 + sixth, 7 + sixth, 13 + quarter, torch.full_like(sixth, 17)]).gather(0, third[None])[0]


def mobility(points: Tensor) -> Tensor:
    """1 in the ventricles, falling smoothly to 0 in the still surroundings."""
    beside = torch.minimum(_outside(points, EPICARDIUM_MM), _outside(points, _RV_MM, _RV_CENTRE_MM) - _RV_WALL_MM)
    share = (torch.maximum(beside, points[..., 2] - BASE_MM - _VALVE_MM) / _STILL_BEYOND_MM).clamp(0, 1)
    return 1 - share.square() * (3 - 2 * share)


class Tissue:
    """Bright blood, dark muscle and grey surroundings, each with a random texture."""

    def __init__(self, texture: float, edge_mm: float, generator: torch.Generator) -> None:
        self.texture = texture
        self.edge_mm = edge_mm
        pattern = avg_pool3d(torch.randn(1, 1, *[_TEXTURE_CELLS + 1] * 3, generator=generator), 2, stride=1)
        self.pattern = pattern / pattern.std()

    def __call__(self, points: Tensor, inwards_mm: float = 0.0) -> Tensor:
        """Intensities of about 0 to 1 at (N, 3) points. `inwards_mm` is as for `labels_at`."""
        at = points.reshape(1, 1, 1, -1, 3) * (2 / _TEXTURE_SPAN_MM)
        grain = grid_sample(self.pattern, at, padding_mode="reflection", align_corners=True).flatten()
        muscle, blood = _MUSCLE + self.texture * grain, _BLOOD + 0.02 * grain
        height, right = points[:, 2] - BASE_MM, _outside_right(points, inwards_mm)
        cavity = _outside(points, ENDOCARDIUM_MM)
        layers = (
            (right - _RV_WALL_MM, muscle),
            (right, blood),
            (_outside(points, _ATRIUM_MM, _ATRIUM_CENTRE_MM), blood),
            (torch.maximum(torch.minimum(right, cavity), (height - _VALVE_MM / 2).abs() - _VALVE_MM / 2), _VALVE),
            (torch.maximum(_outside(points, EPICARDIUM_MM), height), muscle),
            (torch.maximum(cavity, height), blood),
        )
        image = _SURROUNDINGS + 0.07 * grain
        for outside, intensity in layers:
            image += (intensity - image) * (0.5 - outside / self.edge_mm).clamp(0, 1)
        return image
