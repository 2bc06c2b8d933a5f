"""What the ventricle does as a whole: the cavity's size, the phases and the twist."""

from __future__ import annotations

import attrs
import numpy as np

from regcore import Array, Series, Transform, move_points
from regcore_cine.analysis.counting import FrameLabels
from regcore_cine.analysis.cycles import Cycle, cycles_of, shown_frames
from regcore_heart.structures import CAVITY, RIGHT_VENTRICLE
from regcore_heart.wall import Wall
from regcore_heart.wall.geometry import area_vectors, in_plane, unit
from regcore_heart.wall.rings import CLOSED


@attrs.frozen(eq=False, kw_only=True)
class Heartbeat:
    outlines: Array
    """(F, 2, K, A, 3): the wall's outline in every frame."""
    labels: FrameLabels
    shown: Array
    """(F,) False for blank frames."""
    cycles: list[Cycle]
    """The series' heartbeats. The first is the one that is reported."""
    curves: dict[str, Array]
    """(F,) measures, with units in their names, and NaN in blank frames. The first is the cavity's size."""
    tracked: Array
    """(F,) the cavity's size by the moved outline alone."""
    counted: bool
    """Whether the cavity's size is that of each frame's own labels."""
    to_valve: bool = False
    """Whether it ends at the mitral ring."""
    beyond_valve: Array
    """(F, S) the slices whose cavity is then left out."""

    @property
    def end_diastole(self) -> int:
        return self.cycles[0].end_diastole

    @property
    def end_systole(self) -> int:
        return self.cycles[0].end_systole

    @property
    def emptying_percent(self) -> float:
        """The ejection fraction, or in one short-axis slice the fractional area change."""
        return self.emptying_of(next(iter(self.curves.values())))

    @property
    def valve(self) -> Array:
        """In a long-axis view: (F, 3) midway between the endocardium's two ends."""
        return np.asarray(self.outlines[:, 0, 0, [0, -1]].mean(axis=1))

    @property
    def mapse_mm(self) -> float:
        """In a long-axis view: how far the wall's two ends travel towards the apex, at most."""
        endocardium, valve = self.outlines[:, 0, 0], self.valve
        towards = unit(max(endocardium[self.end_diastole] - valve[self.end_diastole], key=np.linalg.norm))
        return float(((valve[self.cycles[0].frames] - valve[self.end_diastole]) @ towards).max())

    def emptying_of(self, size: Array) -> float:
        return float(100 * (1 - size[self.end_systole] / size[self.end_diastole]))


def beat_of(
    series: Series,
    labels: FrameLabels,
    wall: Wall,
    transform: Transform,
    valve: Array | None,
    cycles: list[Cycle] | None = None,
) -> Heartbeat:
    """`transform` moves the wall. `valve` is the (F, 3) middle of the mitral ring, where long-axis views show it."""
    moved = move_points(transform, wall.outline, range(len(series)))
    outlines = moved.reshape(len(series), *wall.outline.shape).astype(float)
    shown = shown_frames(series, wall)
    own, beyond = labels.volumes_ml(CAVITY), np.zeros(labels.chosen.shape, bool)
    if valve is not None:
        own, beyond = labels.cavity_to_valve_ml(valve, wall.axis, wall.scale)
    if wall.view == "stack":
        tracked = np.abs(_discs(outlines[:, 0]).sum(axis=1)) / 1000
    else:
        tracked, own = np.abs(area_vectors(outlines[:, 0, 0]) @ wall.normal) / 100, own * 10 / wall.plane_mm
    curves = _cavity(wall, outlines[:, 0], _through(tracked, own))
    if wall.view == "stack" and np.isfinite(right := labels.volumes_ml(RIGHT_VENTRICLE)).any():
        curves["right_ventricle_volume_ml"] = right
    size, counted = np.where(shown, next(iter(curves.values())), np.nan), bool(np.isfinite(own[shown]).all())
    cycles = cycles or cycles_of(series, size, wall.scale)
    if wall.view != "long-axis":
        curves |= _turning(wall, outlines.mean(axis=1), cycles[0].end_diastole)
    curves = {name: np.where(shown, values, np.nan) for name, values in curves.items()}
    return Heartbeat(
        outlines=outlines,
        labels=labels,
        shown=shown,
        cycles=cycles,
        curves=curves,
        tracked=tracked,
        counted=counted,
        to_valve=valve is not None,
        beyond_valve=beyond,
    )


def _through(tracked: Array, counted: Array) -> Array:
    """(F,) counted sizes. A frame without labels has its tracked size, scaled as in labelled frames of like size."""
    known = np.array(sorted(np.flatnonzero(np.isfinite(counted)), key=tracked.__getitem__), int)
    gains = np.interp(tracked, tracked[known], counted[known] / tracked[known]) if len(known) else 1
    return np.where(np.isfinite(counted), counted, tracked * gains)


def _cavity(wall: Wall, endocardium: Array, size: Array) -> dict[str, Array]:
    if wall.view != "long-axis":
        return {"cavity_volume_ml" if wall.view == "stack" else "cavity_area_cm2": size}
    valve = endocardium[:, 0, [0, -1]].mean(axis=1, keepdims=True)
    length_cm = np.linalg.norm(endocardium[:, 0] - valve, axis=-1).max(axis=1) / 10
    volume = 8 * size**2 / (3 * np.pi * length_cm)  # of the ellipsoid with that area and length
    return {"cavity_volume_ml": volume, "cavity_area_cm2": size, "cavity_length_cm": length_cm}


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
    thirds = [own & closed if (own & closed).any() else own for own in thirds]
    basal, apical = (rotation[:, own].mean(axis=1) for own in thirds)
    apart_cm = np.linalg.norm(np.subtract(*(midwall[end_diastole, own].mean(axis=(0, 1)) for own in thirds))) / 10
    return {
        "twist_deg": apical - basal,
        "basal_rotation_deg": basal,
        "apical_rotation_deg": apical,
        "torsion_deg_per_cm": (apical - basal) / apart_cm,
    }
