"""The left ventricular wall, slice by slice."""

from __future__ import annotations

import attrs
import numpy as np

from regcore import Array, Series
from regcore_heart.wall import SECTORS, sectors_of, short_axis_wall


@attrs.frozen(eq=False, kw_only=True)
class SliceWall:
    """The N wall voxels of one slice, in the order of `array[mask]`. Vectors are in RAS."""

    long_axis: Array
    radial: Array
    """(N, 3) unit normals of the wall, in the slice and pointing outward."""
    depth: Array
    """(N,) from 0 at the endocardium to 1 at the epicardium."""
    radius_mm: Array
    lines: list[Array]
    """For each radial line that meets the wall, the voxels that it crosses."""
    places: dict[str, Array]
    """(N,) columns that say where each voxel lies."""


def walls_of(series: Series) -> tuple[dict[int, SliceWall], list[str]]:
    """By the number of each slice that has a labelled wall, and notes on how they were read."""
    assert series.labels is not None
    wall, mapped = short_axis_wall(series, slicewise=True), series.labels.segments
    notes = [*wall.notes, "The transverse angle's sign and the sectors' order depend on where the base lies."]
    if mapped is None:
        sectors = sectors_of(wall)
        names = np.array(["", *SECTORS])[sectors]
    else:
        sectors = mapped[*wall.voxels.T].astype(int)
        names = np.where(sectors > 0, sectors.astype(str), "")
    if not sectors.any():
        notes.append("There are no sectors: they need a right ventricle in the labels, or --segments.")
    slices, lines = wall.voxels[:, series.grid.slice_axis], wall.lines(series.grid)
    places = {"slice": slices, **dict(zip("ijk", wall.voxels.T, strict=True))}
    places |= {"sector_number": sectors, "sector": names}

    def within(own: Array) -> SliceWall:
        numbers = np.cumsum(own) - 1
        return SliceWall(
            long_axis=wall.axis,
            radial=wall.radial[own],
            depth=wall.depth[own],
            radius_mm=wall.radius_mm[own],
            lines=[numbers[line] for line in lines if len(line) and own[line].all()],
            places={name: column[own] for name, column in places.items()},
        )

    return {index: within(slices == index) for index in np.unique(slices).tolist()}, notes
