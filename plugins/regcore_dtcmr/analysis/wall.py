"""The left ventricular wall, slice by slice."""

from __future__ import annotations

from collections.abc import Mapping, Sequence

import attrs
import numpy as np

from regcore import Array, InputError, Series
from regcore_heart.wall import CAP, LEVELS, NAMES, SECTORS, Level, sectors_of, segments_of, short_axis_wall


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


def own_regions(series: Series, values: Mapping[str, int]) -> tuple[Series, dict[str, Array]]:
    """The series without the user's regions, and their (X, Y, Z) masks by name.

    `values` are those of the segment map if there is one, else the labels, where the regions become part of the wall.
    """
    labels = series.labels
    if not values or labels is None:
        return series, {}
    if labels.segments is not None:
        source, drawn, labels = "the wall's segment map", labels.segments, attrs.evolve(labels, segments=None)
    else:
        others = [value for name, value in labels.names.items() if name != "wall"]
        source, drawn = "the labels, apart from the cavities,", labels.values
        inside = np.isin(drawn, list(values.values())) & ~np.isin(drawn, others)
        labels = attrs.evolve(labels, values=np.where(inside, labels.names["wall"], drawn))
    series = attrs.evolve(series, labels=labels)
    for name, value in values.items():
        if value not in drawn[series.mask("wall")]:
            raise InputError(f"the region {name!r} has the value {value}, but no voxel of {source} has")
    return series, {name: drawn == value for name, value in values.items()}


def walls_of(
    series: Series, levels: Sequence[Level] = (), regions: Mapping[str, Array] | None = None
) -> tuple[dict[int, SliceWall], list[str]]:
    """By the number of each slice that has a labelled wall, and notes on how they were read.

    `levels` has one for each of those slices, if any, and `regions` has (X, Y, Z) masks by name.
    """
    assert series.labels is not None
    wall, mapped = short_axis_wall(series, slicewise=True), series.labels.segments
    slices, lines = wall.voxels[:, series.grid.slice_axis], wall.lines(series.grid)
    labelled, ranks = np.unique(slices, return_inverse=True)
    thirds = np.array([LEVELS.index(level) for level in levels])[ranks] if levels else wall.levels.clip(max=CAP - 1)
    notes = [*wall.notes, "The transverse angle's sign and the sectors' order depend on where the base lies."]
    if "orientation_unknown" in series.facts:
        notes[0] = "With no orientation, the base may lie on either side, and a mirror image reverses the helix angle."
    if mapped is None:
        sectors = sectors_of(wall)
        names, segments = np.array(["", *SECTORS])[sectors], segments_of(series, attrs.evolve(wall, levels=thirds))
        if segments is not None and not levels:
            taken = ", ".join(f"slice {index} as {LEVELS[thirds[slices == index][0]]}" for index in labelled)
            notes.append(f"The AHA's segments take {taken}; the analysis's option `levels` says otherwise.")
    else:
        sectors = mapped[*wall.voxels.T].astype(int)
        names = np.where(sectors > 0, sectors.astype(str), "")
        segments = sectors if 0 <= sectors.min() <= sectors.max() <= len(NAMES) else None
    if not sectors.any():
        notes.append("There are no sectors: they need a right ventricle in the labels, or --segments.")
    own_names = np.array(["", *(regions or {})])
    numbers = np.argmax([np.zeros(len(slices)), *(mask[*wall.voxels.T] for mask in (regions or {}).values())], axis=0)
    places = {"slice": slices, **dict(zip("ijk", wall.voxels.T, strict=True))}
    places |= {"sector_number": sectors, "sector": names, "segment": 0 * sectors if segments is None else segments}
    places["region"] = own_names[numbers]

    def within(own: Array) -> SliceWall:
        rows = np.cumsum(own) - 1
        return SliceWall(
            long_axis=wall.axis,
            radial=wall.radial[own],
            depth=wall.depth[own],
            radius_mm=wall.radius_mm[own],
            lines=[rows[line] for line in lines if len(line) and own[line].all()],
            places={name: column[own] for name, column in places.items()},
        )

    return {index: within(slices == index) for index in labelled.tolist()}, notes
