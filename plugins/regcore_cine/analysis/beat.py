"""What the ventricle does as a whole, from its moved outline: the cavity's size, the phases and the twist."""

from __future__ import annotations

import attrs
import numpy as np

from regcore import Array, Transform, move_points
from regcore_heart.wall import Wall
from regcore_heart.wall.geometry import area_vectors, in_plane, unit
from regcore_heart.wall.rings import CLOSED

_NEARLY_FULL = 0.05, 0.2
"""How far below its largest an end-diastolic cavity may be: this share of it, or that share of the stroke."""


@attrs.frozen(eq=False, kw_only=True)
class Beat:
    outlines: Array
    """(F, 2, K, A, 3): the wall's outline in every frame."""
    end_diastole: int
    end_systole: int
    curves: dict[str, Array]
    """(F,) measures, with units in their names. The first is the cavity's size."""

    @property
    def emptying_percent(self) -> float:
        """The ejection fraction, or in one short-axis slice the fractional area change."""
        size = next(iter(self.curves.values()))
        return float(100 * (1 - size[self.end_systole] / size[self.end_diastole]))


def beat_of(wall: Wall, transform: Transform, frame_count: int, reference: int) -> Beat:
    """End-diastole is the reference unless the cavity is clearly larger in another frame."""
    moved = move_points(transform, wall.outline, range(frame_count))
    outlines = moved.reshape(frame_count, *wall.outline.shape).astype(float)
    curves = _cavity(wall, outlines[:, 0])
    size = next(iter(curves.values()))
    allowed = max(np.multiply(_NEARLY_FULL, (size.max(), np.ptp(size))))
    end_diastole = reference if size[reference] >= size.max() - allowed else int(size.argmax())
    end_systole = int(np.where(np.arange(frame_count) == end_diastole, np.inf, size).argmin())
    if wall.view != "long-axis":
        curves |= _turning(wall, outlines.mean(axis=1), end_diastole)
    return Beat(outlines=outlines, end_diastole=end_diastole, end_systole=end_systole, curves=curves)


def _cavity(wall: Wall, endocardium: Array) -> dict[str, Array]:
    """Only the wall's motion is used: blood has no features to follow."""
    if wall.view == "stack":
        return {"cavity_volume_ml": np.abs(_discs(endocardium).sum(axis=1)) / 1000}
    area = np.abs(area_vectors(endocardium[:, 0]) @ wall.normal) / 100
    if wall.view == "short-axis":
        return {"cavity_area_cm2": area}
    valve = endocardium[:, 0, [0, -1]].mean(axis=1, keepdims=True)
    length_cm = np.linalg.norm(endocardium[:, 0] - valve, axis=-1).max(axis=1) / 10
    volume = 8 * area**2 / (3 * np.pi * length_cm)  # of the ellipsoid with that area and length
    return {"cavity_volume_ml": volume, "cavity_area_cm2": area, "cavity_length_cm": length_cm}


def _discs(rings: Array) -> Array:
    """(F, K) volumes: each ring's area times the distance to its neighbours."""
    return np.asarray((area_vectors(rings) * np.gradient(rings.mean(axis=-2), axis=1)).sum(axis=-1))


def _turning(wall: Wall, midwall: Array, end_diastole: int) -> dict[str, Array]:
    """Rotation about the moving long axis, anticlockwise as seen from the apex."""
    normals = unit(area_vectors(midwall).sum(axis=1))
    rest = normals[end_diastole]
    spokes = midwall - midwall.mean(axis=2, keepdims=True)
    # Two reflections make the smallest rotation that undoes each frame's tilt.
    for mirrors in (unit(normals + rest), np.broadcast_to(rest, normals.shape)):
        spokes = spokes - 2 * np.einsum("fkai,fi,fj->fkaj", spokes, mirrors, mirrors, optimize=True)
    flat = in_plane(spokes, rest)
    turns = flat * flat[end_diastole].conj()
    rotation = (1 if wall.mirrored else -1) * np.angle(
        (turns / np.maximum(np.abs(turns), 1e-12)).sum(axis=-1), deg=True
    )
    rotation[end_diastole] = 0  # and not a rounding error
    if wall.view == "short-axis":
        return {"rotation_deg": rotation[:, 0]}
    closed = wall.drawn.mean(axis=1) >= CLOSED
    thirds = [wall.ring_levels == level for level in (0, 2)]
    basal, apical = (rotation[:, own & closed if (own & closed).any() else own].mean(axis=1) for own in thirds)
    return {"twist_deg": apical - basal, "basal_rotation_deg": basal, "apical_rotation_deg": apical}
