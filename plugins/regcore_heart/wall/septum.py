"""What the right ventricle shows of the left one: where its septum is, and whether the image is a mirror image.

The right ventricle comes as `beside`: for each ring from apex to base, its voxels' complex offsets from the centre.
"""

from __future__ import annotations

import numpy as np

from regcore import Array, Series
from regcore_heart.wall.coordinates import Wall, has_orientation
from regcore_heart.wall.geometry import angles
from regcore_heart.wall.rings import RAYS, WallRing

MIRRORED = "mirror_image"
"""A series' fact, where the user has said: (F,) booleans."""
INSERTION = "anterior_insertion_ras_mm"
"""Likewise: (F, 3) where the right ventricle meets the anterior wall."""
HALF_SEPTUM = np.pi / 3
"""From the septum's middle to the border between the anteroseptal and the anterior segments."""

_SEPTUM_REACH_MM = 6.0  # in an adult
_LEAN_WEIGHT = 3.0  # against the spiral, by Fisher's discriminant on acdc/training
_SLIGHT_DEG, _SURE_DEG = 3.0, 12.0  # there the sum is 44° on average, and 4° the wrong way at worst
_LEAST_SHARE = 0.02  # of the right ventricle's largest slice


def between_insertions(rings: list[WallRing], beside: list[Array], levels: Array, scale: float) -> float | None:
    """The bearing midway between the right ventricle's insertions: in the mid third, else wherever it touches."""
    touched = np.zeros((len(rings), RAYS), bool)
    for ring, right, row in zip(rings, beside, touched, strict=True):
        ray = np.floor(np.angle(right) * RAYS / (2 * np.pi)).astype(int) % RAYS
        row[ray[np.abs(right) < ring.radii[1, ray] + _SEPTUM_REACH_MM * scale]] = True
    for rows in (touched[levels == 1], touched):
        if rows.any():
            return float(np.angle(rows.sum(axis=0) @ np.exp(1j * angles(RAYS))))
    return None


def anterior_insertion(wall: Wall) -> Array:
    """(3,) where the anterior segment meets the anteroseptal one, on the epicardium of the wall's middle ring."""
    assert wall.septum is not None
    bearing, ring = wall.septum + HALF_SEPTUM * (-1 if wall.mirrored else 1), wall.outline[1, len(wall.centres) // 2]
    return np.array([np.interp(bearing, angles(RAYS), values, period=2 * np.pi) for values in ring.T])


def mirror_image(series: Series, beside: list[Array]) -> tuple[bool, bool, tuple[str, ...]]:
    """Whether the image is the heart's mirror image, whether that is sure, and a note if it is a guess.

    Only a header that has lost its orientation can hide one. The right ventricle then tells in two ways. It winds from
    the inferior wall at the apex to the anterior wall at its outflow, and it reaches furthest on its inferior side.
    """
    if MIRRORED in series.facts:
        return bool(series.facts[MIRRORED][0]), True, ()
    if has_orientation(series.grid):
        return False, True, ()
    beside = [right for right in beside if len(right) > _LEAST_SHARE * max(map(len, beside))]
    sizes, evidence = [len(right) for right in beside], 0.0
    if beside:
        leans = [right @ np.abs(right) ** 6 / right.sum() for right in beside]  # its far reaches against its bulk
        evidence = _LEAN_WEIGHT * np.average(np.angle(leans, deg=True), weights=sizes)
    if len(beside) > 2:
        bearings = np.angle([right.sum() / np.concatenate(beside).sum() for right in beside], deg=True)
        evidence -= np.polyfit(np.linspace(0, 1, len(beside)), bearings, 1, w=np.sqrt(sizes))[0]
    mirrored, sure = bool(evidence > _SLIGHT_DEG), bool(len(beside) > 2 and abs(evidence) > _SURE_DEG)
    note = (
        "The header has no true orientation. By the right ventricle's shape, the image is "
        f"{'' if mirrored else 'not '}a mirror image of the heart."
    )
    doubt = " That guess is unsure; if it is wrong, anterior and inferior are swapped and rotation is reversed."
    return mirrored, sure, (note if sure else note + doubt,)
