"""The wall as the measures see it. Points are RAS millimetres."""

from __future__ import annotations

from typing import Literal, get_args

import attrs
import numpy as np

from regcore import Array, Grid, Series

View = Literal["stack", "short-axis", "long-axis"]
Level = Literal["base", "mid", "apex"]
LEVELS: tuple[Level, ...] = get_args(Level)
CAP = 3
"""The level of the apical cap, after base 0, mid 1 and apex 2."""
USUAL_AXIS = np.array([0.6, -0.65, 0.47])  # the base lies to the right of the apex, behind it and above it

_SAMPLES_ACROSS = 64


@attrs.frozen(eq=False, kw_only=True)
class Wall:
    """The left ventricle's wall in the reference frame: N voxels, outlined in K planes at A places each."""

    view: View
    voxels: Array
    """(N, 3) indices. In short-axis views they are all of the mask's, in the order of `array[mask]`."""
    points: Array
    """(N, 3)."""
    axis: Array
    """The unit vector from apex to base, which in short-axis views is the longitudinal direction."""
    normal: Array
    """The unit normal of the outline's planes. In short-axis views it is `axis`."""
    along: Array
    """(N, 3) unit vectors along the wall: circumferential (`axis` × `radial`), or longitudinal in a long-axis view."""
    radial: Array
    """(N, 3) unit normals of the wall within the planes, outwards."""
    depth: Array
    """(N,) from 0 at the endocardium to 1 at the epicardium."""
    radius_mm: Array
    """(N,) from the long axis."""
    levels: Array
    """(N,) thirds of the long axis, and `CAP`."""
    bearings: Array
    """(N,) radians about `axis`, or in a long-axis view signed millimetres along the wall from the apex."""
    outline: Array
    """(2, K, A, 3): endocardium and epicardium. Rings run anticlockwise about `normal`, and from apex to base."""
    centres: Array
    """(K, 3) in each plane. In short-axis views the outline lies on evenly spread rays from there."""
    drawn: Array
    """(K, A): where the outline follows the labels. Elsewhere it bridges a gap."""
    ring_levels: Array
    """(K,) thirds of the long axis."""
    plane_mm: float
    """The thickness of tissue that each plane stands for."""
    scale: float
    """The heart's size against an adult's."""
    septum: float | None
    """The bearing of the septum's middle, or in a long-axis view its sign, if the right ventricle shows it."""
    mirrored: bool = False
    """Whether the image is a mirror image of the heart."""
    mirrored_sure: bool = True
    """False where that is a weak guess."""
    notes: tuple[str, ...] = ()

    def lines(self, grid: Grid) -> list[Array]:
        """For each drawn place of the outline, plane by plane: which of the N voxels lie across the wall there."""
        numbers = np.full(grid.shape, -1, np.int32)
        numbers[*self.voxels.T] = np.arange(len(self.voxels))
        inner, outer = self.outline[:, self.drawn]
        across = np.linspace(inner, outer, 2 * _SAMPLES_ACROSS + 1, axis=1)[:, 1::2]
        indices = np.rint(grid.to_index(across)).astype(int).clip(0, np.array(grid.shape) - 1)
        return [np.unique(line[line >= 0]) for line in numbers[*np.moveaxis(indices, -1, 0)]]


def has_orientation(grid: Grid) -> bool:
    """No view of the heart lies exactly along the scanner's axes: such a header has lost its orientation."""
    return bool((np.abs(grid.affine[:3, :3]).max(axis=0) / grid.spacing).min() < 1 - 1e-8)


def points_of(series: Series, name: str) -> Array:
    """(N, 3) centres of a structure's voxels in the reference frame; none if it is not labelled."""
    mask = series.mask(name)
    return np.empty((0, 3)) if mask is None else series.grid.to_world(np.argwhere(mask))


def right_ventricle_of(series: Series) -> Array:
    """(N, 3) centres of its voxels in the reference frame: as labelled, else as a segmenter found it."""
    points, found = points_of(series, "right_ventricle"), series.segmentation
    if len(points) or found is None or "right_ventricle" not in found.names:
        return points
    return series.grid.to_world(np.argwhere(found.values[series.reference] == found.names["right_ventricle"]))
