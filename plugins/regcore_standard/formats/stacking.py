"""A stack from series of one slice each, by the rules that hold for DICOM."""

from __future__ import annotations

from collections.abc import Mapping
from statistics import mode

import numpy as np
import torch

from regcore import Array, Grid, InputError, Series, check_size, resample
from regcore_standard.dicom.scans import PARALLEL_DEGREES
from regcore_standard.dicom.stacks import FEWEST_SLICES, MAX_TILT_DEGREES, evenly_spaced, slack_mm, usual_gap

_SAME_POSITION = 0.1  # of a slice's thickness
_REMEDY = "Give the files of one whole stack (file-1 is the first given), or the DICOM folder"


def in_one_plane(grid: Grid, other: Grid) -> bool:
    """Whether two slices lie so that their frames can be registered to each other."""
    return bool(abs(grid.normal @ other.normal) >= 0.999 and abs(grid.to_index(other.centre)[grid.slice_axis]) <= 0.5)


def parallel_slices(parts: Mapping[str, Series]) -> dict[str, Series]:
    """The largest set of single slices that could make a stack, or none. Diffusion slices are measured one by one."""
    slices = {
        name: part
        for name, part in parts.items()
        if len(part) > 1 and part.grid.ndim == 2 and part.shares_grid and "bvalue" not in part.facts
    }
    sets = [
        {name: part for name, part in slices.items() if _degrees(part.grid, one.grid) < PARALLEL_DEGREES}
        for one in slices.values()
    ]
    found = max(sets, key=len, default={})
    grids = [part.grid for part in found.values()]
    stacks = [part.grid.shape[part.grid.slice_axis] for part in parts.values() if part.grid.ndim == 3]
    enough = len(found) >= min(FEWEST_SLICES, len(parts)) and len(found) > max(stacks, default=1)
    return found if enough and not all(in_one_plane(grids[0], grid) for grid in grids) else {}


def with_slices_stacked(parts: Mapping[str, Series]) -> dict[str, Series]:
    """The parts with their `parallel_slices` as one series, which comes first and has the name of its first file."""
    if not (parallel := parallel_slices(parts)):
        return dict(parts)
    count = mode(len(part) for part in parallel.values())
    slices = {name: part for name, part in parallel.items() if len(part) == count}
    grids = [part.grid for part in slices.values()]
    model = max(grids, key=lambda grid: sum(_same_pixels(grid, other) for other in grids))
    depths = {name: float((part.grid.centre - model.centre) @ model.normal) for name, part in parallel.items()}
    order, notes = _in_order({name: depths[name] for name in slices}, model.spacing[model.slice_axis])
    _require_whole_stack(parallel, order, depths, model)
    stack = _stacked({name: slices[name] for name in order}, model, depths[order[0]], depths[order[-1]])
    others = {name: part for name, part in parts.items() if name not in slices}
    return {next(iter(slices)): stack.with_notes(*notes), **others}


def _in_order(depths: Mapping[str, float], thickness_mm: float) -> tuple[list[str], list[str]]:
    """One name for each position, from the end that was given first, and a note on each slice that came again."""
    given, ranked = list(depths), sorted(depths, key=depths.__getitem__)
    apart = np.diff([depths[name] for name in ranked]) > _SAME_POSITION * thickness_mm
    places = [sorted(map(str, names), key=given.index) for names in np.split(ranked, np.flatnonzero(apart) + 1)]
    repeats = [", ".join(names) for names in places if names[1:]]
    if len(repeats) >= min(FEWEST_SLICES, len(places)):
        raise InputError(f"{len(repeats)} slices come more than once ({'; '.join(repeats)}). {_REMEDY}")
    backwards = given.index(places[-1][0]) < given.index(places[0][0])
    order = [names[-1] for names in (places[::-1] if backwards else places)]
    return order, [f"One slice comes more than once ({names}); the last given is used." for names in repeats]


def _require_whole_stack(
    parallel: Mapping[str, Series], order: list[str], depths: Mapping[str, float], model: Grid
) -> None:
    own, count = np.array([depths[name] for name in order]), len(parallel[order[0]])
    gap = usual_gap(own) if order[1:] else 0.0
    for name, part in parallel.items():
        if name in order and (degrees := _degrees(part.grid, model)) > MAX_TILT_DEGREES:
            raise InputError(f"{name} is tilted {degrees:.1f}° from the other slices, so they make no stack. {_REMEDY}")
        if len(part) != count and (not gap or abs(np.abs(own - depths[name]).min() - gap) <= slack_mm(gap)):
            raise InputError(f"{name} has {len(part)} frames and {order[0]} {count}, so they make no stack. {_REMEDY}")
    if not evenly_spaced(own):
        gaps = np.abs(np.diff(own))
        worst = int(np.abs(gaps - gap).argmax())
        raise InputError(
            f"the slices of {order[worst]} and {order[worst + 1]} are {gaps[worst]:.2f} mm apart, and the others "
            f"{gap:.2f} mm, so one is missing or does not belong. {_REMEDY}"
        )


def _stacked(slices: Mapping[str, Series], model: Grid, first_mm: float, last_mm: float) -> Series:
    parts, axis = list(slices.values()), model.slice_axis
    shape, affine = list(model.shape), model.affine.copy()
    shape[axis], affine[:3, axis] = len(parts), (last_mm - first_mm) / (len(parts) - 1) * model.normal
    affine[:3, 3] += first_mm * model.normal
    grid = Grid(shape, affine)
    check_size("the stack", grid.shape, len(parts[0]))
    planes = [_on_plane(part, grid.crop(grid.slice_box(index))) for index, part in enumerate(parts)]
    notes = [f"Stacked {len(parts)} slices {grid.spacing[axis]:.4g} mm apart: {', '.join(slices)}, counted as given."]
    if moved := [name for name, part in slices.items() if not _same_pixels(model, part.grid)]:
        notes.append(f"Resampled in plane, because the field of view differs from the stack's: {', '.join(moved)}.")
    times = [part.times_s for part in parts if part.times_s is not None]
    shared = [name for name in parts[0].facts if all(name in part.facts for part in parts)]
    return Series.on_grid(
        [np.concatenate(frame, axis=axis) for frame in zip(*planes, strict=True)],
        grid,
        times_s=np.mean(times, axis=0) if len(times) == len(parts) else None,
        facts={name: _of_all([part.facts[name] for part in parts]) for name in shared},
        notes=tuple(dict.fromkeys([*notes, *(note for part in parts for note in part.notes)])),
    )


def _of_all(values: list[Array]) -> Array:
    """(F,) if the slices agree, and else (F, Z)."""
    alike = all(np.array_equal(values[0], other, equal_nan=True) for other in values)
    return values[0] if alike else np.column_stack(values)


def _on_plane(part: Series, plane: Grid) -> tuple[Array, ...]:
    if _same_pixels(plane, part.grid):
        return part.frames
    points = torch.from_numpy(plane.points())
    return tuple(np.maximum(resample(frame, part.grid, points, "cubic"), frame.min()) for frame in part.frames)


def _same_pixels(grid: Grid, other: Grid) -> bool:
    """Whether two parallel slices differ in nothing but their depth, to a tenth of a pixel."""
    corners = np.argwhere(np.ones((2, 2, 2))) * (np.array(grid.shape) - 1)
    shifts = (grid.to_index(other.to_world(corners)) - corners)[:, list(grid.axes)]
    return grid.shape == other.shape and bool(np.abs(shifts).max() < 0.1)


def _degrees(grid: Grid, other: Grid) -> float:
    return float(np.degrees(np.arccos(min(abs(float(grid.normal @ other.normal)), 1.0))))
