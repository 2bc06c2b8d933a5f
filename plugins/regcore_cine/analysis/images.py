"""The viewer's images of a cine: the stack or slice, and each long-axis view, with their outlines and maps."""

from __future__ import annotations

import attrs
import numpy as np

from regcore import Array, Series
from regcore_cine.analysis.counting import FrameLabels
from regcore_cine.analysis.deformation import Deformation
from regcore_cine.analysis.editing import COUNTED, long_axis_tools
from regcore_cine.analysis.long_axes import MeasuredView
from regcore_cine.analysis.tracked_lines import tracked_lines
from regcore_cine.views.phases import matched_frames, nearest_frame
from regcore_heart.display import SEGMENT_TITLES, axes_like_bullseye, square_box
from regcore_heart.structures import CAVITY, RIGHT_VENTRICLE, WALL
from regcore_heart.wall.coordinates import has_orientation
from regcore_heart.wall.geometry import unit
from regcore_standard.alignment.views import on_reference_grid
from regcore_standard.plotting import ColourScale
from regcore_standard.viewer import Map, Outlines, Paths, View, mask_paths
from regcore_standard.viewer.items import PLANES

TRACKED = "#35d0ff"
_COUNTED = {
    "endocardium": ((CAVITY,), "#ff6e5a"),
    "epicardium": ((WALL, CAVITY), "#6fe07d"),
    "right ventricle": ((RIGHT_VENTRICLE,), "#ffd740"),
}
_LIMITS_PERCENT = {"circumferential": 30, "radial": 100, "longitudinal": 30}
_MARGIN_MM, _WIDE_MARGIN_MM = 16.0, 34.0  # in an adult; the second leaves room for what has no labels
_BYTES, _BYTES_A_FRAME = 250_000, 36_000
_SEPTAL, _LATERAL = (2, 3, 8, 9, 14), (5, 6, 11, 12, 16)
_PATIENTS_RIGHT = np.array([1.0, 0.8, 0.01])  # and front: where the right ventricle usually lies


def strain_scale(direction: str, moment: str) -> ColourScale:
    return ColourScale(-_LIMITS_PERCENT[direction], _LIMITS_PERCENT[direction], f"{moment} {direction} strain, %")


def clock_of(deformation: Deformation) -> tuple[Array, str]:
    """(F,) where the frames lie along the charts, and that axis's label."""
    times = deformation.series.times_s
    if times is not None and np.isfinite(deformation.beat.cycles[0].duration_s):
        return 1000 * np.asarray(times), "time, ms"
    return np.arange(len(deformation.series)), "frame"


def main_view(deformation: Deformation, name: str) -> View:
    """Short-axis slices are seen from the apex, and run from the base.

    A long-axis slice lies as on the scanner's screen or, if its header has lost its orientation, with the apex up.
    """
    wall, beat, series = deformation.wall, deformation.beat, deformation.series
    grid, labels, lines = series.grid, beat.labels, tracked_lines(deformation)
    held = np.argwhere(np.moveaxis(labels.complete.max(axis=0), 0, grid.slice_axis))
    points = np.concatenate([grid.crop(labels.box).to_world(held), wall.points])
    margin = _MARGIN_MM if RIGHT_VENTRICLE in labels.complete[series.reference] else _WIDE_MARGIN_MM
    order = range(grid.shape[grid.slice_axis])[:: -1 if grid.normal @ wall.axis > 0 else 1]
    return View(
        title="Long axis" if wall.view == "long-axis" else "Short axis",
        series=name,
        grid=grid,
        images={"cine": series.frames if series.shares_grid else on_reference_grid(series, grid, range(len(series)))},
        box=square_box(grid, points, wall.scale * (_WIDE_MARGIN_MM if wall.view == "long-axis" else margin)),
        axes=_axes(deformation),
        slices={index: f"slice {index}" for index in order},
        key_frames={beat.end_diastole: "end-diastole", beat.end_systole: "end-systole"},
        times=clock_of(deformation)[0],
        notes=dict.fromkeys(map(tuple, np.argwhere(beat.beyond_valve).tolist()), "cavity not counted: at the valve"),
        outlines=[
            *_counted(labels, beat.beyond_valve),
            Outlines("endocardium", lines.endocardium, TRACKED, group="Tracked", width_px=1.25),
            Outlines("epicardium", lines.epicardium, TRACKED, group="Tracked", width_px=1.25),
            Outlines("Spokes", lines.spokes, TRACKED, shown=False, width_px=1),
        ],
        regions={SEGMENT_TITLES[number]: paths for number, paths in lines.segments.items()},
        maps=_maps(deformation),
        most_bytes=_BYTES + _BYTES_A_FRAME * len(series) * (grid.ndim == 3),
    )


def long_axis_view(one: MeasuredView, stack: Series, of_stack: Deformation) -> View:
    """One of a study's, whose frames are placed by the stack's phases."""
    view, series = main_view(one.deformation, one.name), one.view.series
    phases = {of_stack.beat.end_diastole: "end-diastole", of_stack.beat.end_systole: "end-systole"}
    outlines = [
        attrs.evolve(own, group="Labels", colour=_COUNTED["epicardium"][1], shown=False)
        if own.group == COUNTED
        else own
        for own in view.outlines
    ]
    if (line := one.free_wall()) is not None:
        places = series.grid.to_index(line)[..., series.grid.slices_first[1:]]
        paths: Paths = {(frame, 0): own for frame, own in enumerate(places)}
        outlines.append(Outlines("right free wall", paths, TRACKED, group="Tracked", width_px=1.25))
    return attrs.evolve(
        view,
        title=one.view.kind.capitalize(),
        # As clinics show it, with the apex up, even where the heart hangs so that the plane is nearer to coronal.
        axes=np.array(PLANES["axial"]) if one.view.kind == "four-chamber" else view.axes,
        slices={0: one.view.kind},
        key_frames={nearest_frame(stack, frame, series): name for frame, name in phases.items()},
        times=np.interp(matched_frames(series, stack), np.arange(len(stack)), clock_of(of_stack)[0]),
        outlines=outlines,
        tools=long_axis_tools(one.stored_reference),
    )


def _counted(labels: FrameLabels, beyond_valve: Array) -> list[Outlines]:
    across, *within = labels.grid.slices_first
    corner, first = [labels.box[axis].start for axis in within], labels.box[across].start
    held = np.argwhere(labels.complete.any(axis=(2, 3))).tolist()
    outlines = []
    for name, (values, colour) in _COUNTED.items():
        masks = np.logical_or.reduce([labels.complete == value for value in values])
        masks[beyond_valve] &= values != (CAVITY,)
        paths = mask_paths({(frame, first + index): masks[frame, index] for frame, index in held}, corner)
        outlines.append(Outlines(name, paths, colour, group=COUNTED))
    return outlines


def _maps(deformation: Deformation) -> list[Map]:
    """End-systolic values, drawn where the tissue lies in the frame of the wall."""
    wall, series = deformation.wall, deformation.series
    reach, ratio = (0.3, "volumes") if wall.view == "stack" else (0.6, "areas")
    shown = [(deformation.at_end_systole(name), strain_scale(name, "end-systolic")) for name in deformation.reported]
    jacobian = ColourScale(1 - reach, 1 + reach, f"end-systolic ratio of {ratio}, J")
    maps = []
    for values, scale in [*shown, (deformation.jacobian[deformation.beat.end_systole], jacobian)]:
        voxels = np.full(series.grid.shape, np.nan, np.float32)
        voxels[*wall.voxels.T] = values
        maps.append(Map(voxels, scale, series.reference))
    return maps


def _axes(deformation: Deformation) -> Array | None:
    wall, segments, septal = deformation.wall, deformation.segments, _PATIENTS_RIGHT
    if wall.view == "long-axis" and has_orientation(deformation.series.grid):
        return None
    if wall.view == "long-axis":
        if segments is not None and (sides := 1.0 * np.isin(segments, _SEPTAL) - np.isin(segments, _LATERAL)).any():
            septal = sides @ wall.radial
        across = unit(np.cross(wall.normal, wall.axis))
        return np.stack([across * (-1 if across @ septal > 0 else 1), wall.axis])
    if segments is not None and (axes := axes_like_bullseye(wall.radial, segments)) is not None:
        return axes
    right = -unit(septal - (septal @ wall.normal) * wall.normal)
    return np.stack([right, np.cross(wall.normal, right) * (-1 if wall.mirrored else 1)])
