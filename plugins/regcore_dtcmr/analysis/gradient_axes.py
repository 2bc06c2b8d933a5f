"""Swapping and reversing the axes of a gradient table, and finding the arrangement that gives a helix."""

from __future__ import annotations

from itertools import permutations, product

import numpy as np

from regcore import Array, Check, Grid
from regcore_dtcmr.analysis.wall import SliceWall

ARRANGEMENTS = tuple(
    ",".join(sign + axis for sign, axis in zip(signs, order, strict=True))
    for order in permutations("xyz")
    for signs in product(("", "-"), repeat=3)
    if signs.count("-") < 2
)
"""All 24: reversing all three axes changes no tensor."""

_HELIX_DEG = 50.0  # at the endocardium, and its negative at the epicardium: about a person's
# In mean cos². Directions at random have 1/3, and a mirrored helix about 0.45.
LIKE_A_HELIX, _CLEARLY_BETTER = 0.6, 0.1


def axes_of(arrangement: str) -> list[str] | None:
    """The three parts of an arrangement such as `y,-x,z`; None if it is not one."""
    parts = arrangement.lower().replace("+", "").replace(",", " ").split()
    return parts if sorted(part.removeprefix("-") for part in parts) == ["x", "y", "z"] else None


def rearrangement_matrix(arrangement: str, grid: Grid) -> Array:
    """The (3, 3) RAS matrix that gives a direction these components along the grid's voxel axes."""
    parts = axes_of(arrangement)
    assert parts is not None
    rows = [np.eye(3)["xyz".index(part[-1])] * (-1 if part[0] == "-" else 1) for part in parts]
    left, _, right = np.linalg.svd(grid.affine[:3, :3] / grid.spacing)  # square to each other, if the grid is sheared
    return np.asarray(left @ right @ rows @ (left @ right).T)


def helix_similarity(first: Array, wall: SliceWall, grid: Grid, applied: str) -> Array:
    """(24, N): for each of `ARRANGEMENTS`, cos² between the (N, 3) first eigenvectors and a typical helix.

    Rearranging the table turns the eigenvectors alike, so nothing is fitted again. They were fitted with `applied`.
    """
    helix = np.radians(_HELIX_DEG * (1 - 2 * wall.depth))[:, None]
    typical = np.cos(helix) * np.cross(wall.long_axis, wall.radial) + np.sin(helix) * wall.long_axis
    as_read = first @ rearrangement_matrix(applied, grid)
    return np.array(
        [((as_read @ rearrangement_matrix(name, grid).T) * typical).sum(axis=1) ** 2 for name in ARRANGEMENTS]
    )


def gradient_table_check(similarity: Array, applied: str, grid: Grid, stage: str) -> Check:
    """From the (24,) mean `helix_similarity`. `stage` is the analysis's table in the spec."""
    overlaps = [
        abs((rearrangement_matrix(name, grid) * rearrangement_matrix(applied, grid)).sum()) for name in ARRANGEMENTS
    ]
    now, best = similarity[np.argmax(overlaps)], similarity.max()
    detail = f"the first eigenvectors match a typical helix by {now:.2f} (mean cos²; 0.33 at random)"
    if best > max(LIKE_A_HELIX, now + _CLEARLY_BETTER):
        name = ARRANGEMENTS[similarity.argmax()]
        remedy = f"regcore analyze DIR --set analyses.{stage}.gradient_axes={name}"
        cause = "The table's axes are probably swapped or reversed, or the image is mirrored, and the angles are wrong"
        return Check("gradient_table", False, f"{detail}, and by {best:.2f} with the axes {name}. {cause}: {remedy}")
    if now < LIKE_A_HELIX:
        detail += ", and no swap or reversal of axes gives one; check the table's order and the labels"
    return Check("gradient_table", now >= LIKE_A_HELIX, detail)
