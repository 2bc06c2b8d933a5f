"""The left ventricular wall, slice by slice."""

from __future__ import annotations

from collections.abc import Mapping, Sequence

import attrs
import numpy as np

from regcore import Array, InputError, Series, Study, gathered
from regcore_dtcmr.study.places import slice_centres
from regcore_heart.wall import (
    CAP,
    LEVELS,
    NAMES,
    SECTORS,
    Level,
    Wall,
    base_by_taper,
    sectors_of,
    segments_of,
    short_axis_wall,
    thirds_of,
)
from regcore_heart.wall.geometry import in_plane, plane_basis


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


def own_regions(study: Study, values: Mapping[str, int]) -> tuple[Study, dict[str, dict[str, Array]]]:
    """The study without the user's regions, and for each labelled series their (X, Y, Z) masks by name.

    `values` are those of the segment map if there is one, else the labels, where the regions become part of the wall.
    """
    masks, found = {}, set[int]()
    for name, series in study.items():
        if not values or (labels := series.labels) is None:
            continue
        if labels.segments is not None:
            source, drawn, labels = "the wall's segment map", labels.segments, attrs.evolve(labels, segments=None)
        else:
            others = [value for structure, value in labels.names.items() if structure != "wall"]
            source, drawn = "the labels, apart from the cavities,", labels.values
            inside = np.isin(drawn, list(values.values())) & ~np.isin(drawn, others)
            labels = attrs.evolve(labels, values=np.where(inside, labels.names["wall"], drawn))
        study = study.with_series({name: attrs.evolve(series, labels=labels)})
        found.update(np.unique(drawn[study[name].mask("wall")]).tolist())
        masks[name] = {region: drawn == value for region, value in values.items()}
    for region, value in values.items():
        if masks and value not in found:
            raise InputError(f"the region {region!r} has the value {value}, but no voxel of {source} has")
    return study, masks


def labelled_slices(series: Series) -> list[int]:
    """Those that have a wall."""
    wall = series.mask("wall")
    return [] if wall is None else np.unique(np.nonzero(wall)[series.grid.slice_axis]).tolist()


def walls_of(series: Series) -> tuple[dict[int, SliceWall], list[str]]:
    """`study_walls` of a lone series."""
    walls, notes = study_walls({"main": series}, {"main": range(series.grid.shape[series.grid.slice_axis])})
    return walls["main"], notes


def study_walls(
    study: Mapping[str, Series],
    numbers: Mapping[str, Sequence[int]],
    levels: Sequence[Level] = (),
    regions: Mapping[str, Mapping[str, Array]] | None = None,
) -> tuple[dict[str, dict[int, SliceWall]], list[str]]:
    """For each series, all of which have labels: the walls by the index of their slice. And how they were read.

    `numbers` are those that each series' slices have in the study, and `levels` has one for each number that has a
    wall, if any. `regions` has each series' (X, Y, Z) masks by name.
    """
    walls = {name: short_axis_wall(series, slicewise=True) for name, series in study.items()}
    slices = {name: np.array(numbers[name])[walls[name].voxels[:, study[name].grid.slice_axis]] for name in study}
    if len(study) > 1:
        walls = _of_one_heart(study, walls, slices, numbers)
    labelled = np.unique(np.concatenate(list(slices.values())))
    found, notes, taken = {}, {}, dict[int, int]()
    for name, wall in walls.items():
        thirds = wall.levels.clip(max=CAP - 1)
        if levels:
            thirds = np.array([LEVELS.index(level) for level in levels])[np.searchsorted(labelled, slices[name])]
        wall = attrs.evolve(wall, levels=thirds)
        found[name], notes[name] = _by_slice(study[name], wall, slices[name], (regions or {}).get(name, {}))
        if wall.septum is not None and (labels := study[name].labels) and labels.segments is None:
            taken |= zip(slices[name].tolist(), thirds.tolist(), strict=True)
    if not taken or levels:
        return found, gathered(notes)
    words = ", ".join(f"slice {number} as {LEVELS[taken[number]]}" for number in sorted(taken))
    return found, [*gathered(notes), f"The AHA's segments take {words}; the analysis's option `levels` says otherwise."]


def _of_one_heart(
    study: Mapping[str, Series],
    walls: Mapping[str, Wall],
    slices: Mapping[str, Array],
    numbers: Mapping[str, Sequence[int]],
) -> dict[str, Wall]:
    """The walls of several series with what a stack's slices share: the base's side, the thirds and the septum."""
    normal, heights, radii = next(iter(walls.values())).axis, {}, {}
    for name, series in study.items():
        for number, centre in zip(numbers[name], slice_centres(series.grid), strict=True):
            if number not in heights and (own := slices[name] == number).any():
                heights[number], radii[number] = centre @ normal, walls[name].radius_mm[own].mean()
    sense, evidence = base_by_taper(normal, np.array(list(heights.values())), np.array(list(radii.values())))
    up = -normal if sense < 0 else normal
    thirds = np.ones(max(heights) + 1, int)
    if len(heights) > 1:
        along = np.array(list(heights.values())) * (up @ normal)
        thirds[list(heights)] = thirds_of(along, np.sort(along))
    walls = {name: short_axis_wall(series, slicewise=True, base=(up, evidence)) for name, series in study.items()}
    shown = [wall for wall in walls.values() if wall.septum is not None]
    septal = np.sum([(np.cos(w.septum or 0), np.sin(w.septum or 0)) @ plane_basis(w.axis) for w in shown], axis=0)
    for name, wall in walls.items():
        if wall.septum is None and shown:
            wall = attrs.evolve(wall, septum=float(np.angle(in_plane(septal, wall.axis))), mirrored=shown[0].mirrored)
        walls[name] = attrs.evolve(wall, levels=thirds[slices[name]])
    return walls


def _by_slice(
    series: Series, wall: Wall, numbers: Array, regions: Mapping[str, Array]
) -> tuple[dict[int, SliceWall], list[str]]:
    """`numbers` (N,) are those of the voxels' slices in the study."""
    assert series.labels is not None
    mapped = series.labels.segments
    slices, lines = wall.voxels[:, series.grid.slice_axis], wall.lines(series.grid)
    notes = [*wall.notes, "The transverse angle's sign and the sectors' order depend on where the base lies."]
    if "orientation_unknown" in series.facts:
        notes[0] = "With no orientation, the base may lie on either side, and a mirror image reverses the helix angle."
    if mapped is None:
        sectors = sectors_of(wall)
        names, segments = np.array(["", *SECTORS])[sectors], segments_of(series, wall)
    else:
        sectors = mapped[*wall.voxels.T].astype(int)
        names = np.where(sectors > 0, sectors.astype(str), "")
        segments = sectors if 0 <= sectors.min() <= sectors.max() <= len(NAMES) else None
    if not sectors.any():
        notes.append("There are no sectors: they need a right ventricle in the labels, or --segments.")
    inside = [np.zeros(len(slices)), *(mask[*wall.voxels.T] for mask in regions.values())]
    places = {"slice": numbers, **dict(zip("ijk", wall.voxels.T, strict=True))}
    places |= {"sector_number": sectors, "sector": names, "segment": 0 * sectors if segments is None else segments}
    places["region"] = np.array(["", *regions])[np.argmax(inside, axis=0)]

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

    return {index: within(slices == index) for index in np.unique(slices).tolist()}, notes
