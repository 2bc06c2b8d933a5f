"""What a study's long-axis views add to its stack: longitudinal strain, the valve's descent and the right free wall."""

from __future__ import annotations

from collections.abc import Mapping
from typing import Any

import attrs
import numpy as np

from regcore import Array, Registration, Series, Transform, move_points
from regcore_cine.analysis.curves import Curve, peak, rate_of
from regcore_cine.analysis.deformation import Deformation, wall_strain
from regcore_cine.analysis.regions import regions_of
from regcore_cine.corrections import corrects_segmenter
from regcore_cine.tracking.rebased import seen_from
from regcore_cine.views.layout import Layout, View
from regcore_cine.views.phases import in_phase
from regcore_cine.views.planes import SEGMENTS
from regcore_heart.wall import wall_of
from regcore_standard.numerics.strain import engineering_strain, green_lagrange_strain

LAYERS = ("endocardial", "midwall", "epicardial")
FREE_WALL = "right_ventricle_free_wall"


@attrs.frozen(eq=False, kw_only=True)
class MeasuredView:
    name: str
    view: View
    transform: Transform
    """From the reference of the view's series."""
    deformation: Deformation
    stored_reference: int
    """The frame that the user's labels belong to."""

    @property
    def region(self) -> str:
        return (self.view.kind if self.view.kind in SEGMENTS else self.name).replace("-", "_")

    def free_wall(self) -> Array | None:
        """(F, N, 3) in the view's own frames."""
        line, frames = self.view.free_wall, range(len(self.view.series))
        return None if line is None else move_points(self.transform, line, frames)


def measured_views(layout: Layout, registrations: Mapping[str, Registration]) -> list[MeasuredView]:
    found = []
    for name, view in layout.views.items():
        registration = registrations[name]
        transform = seen_from(registration.transform, registration.series.reference, view.series.reference)
        own, segments = wall_strain(view.series, transform, wall_of(view.series, "long-axis")), None
        wall = own.wall
        if view.towards is not None:
            side = np.sign((wall.points - wall.points.mean(axis=0)) @ view.towards @ wall.bearings)
            segments = np.array(SEGMENTS[view.kind])[(side * wall.bearings > 0).astype(int), wall.levels]
        deformation = attrs.evolve(own, segments=segments, regions=regions_of(wall, segments))
        frame = registration.series.reference
        found.append(
            MeasuredView(name=name, view=view, transform=transform, deformation=deformation, stored_reference=frame)
        )
    return found


def valve_of(views: list[MeasuredView], stack: Series) -> Array | None:
    """(F, 3) at the stack's frames: the middle of the mitral ring."""
    if not views:
        return None
    each = [in_phase(stack, one.view.series) @ one.deformation.beat.valve + one.view.shift for one in views]
    return np.asarray(np.mean(each, axis=0))


def ends_at_valve(stack: Series) -> bool:
    """Volumes end at the mitral ring, unless the user's own labels have other slices than the segmenter's."""
    found, labels = stack.segmentation, stack.labels
    if found is None or labels is None or "cavity" not in found.names:
        return False
    in_plane = tuple({0, 1, 2} - {stack.grid.slice_axis})
    return corrects_segmenter(stack) or all(
        (drawn := stack.mask("cavity", frame)) is not None
        and np.array_equal(drawn.any(axis=in_plane), (found.values[frame] == found.names["cavity"]).any(axis=in_plane))
        for frame in (stack.reference, *labels.other_frames)
    )


def longitudinal_curves(views: list[MeasuredView], stack: Series, of_stack: Deformation) -> list[Curve]:
    """At the stack's frames and from its end-diastole. A region's curve is the mean of the views that cut it."""
    means: dict[str, list[Array]] = {}
    for one in views:
        own, matching = one.deformation, in_phase(stack, one.view.series)
        layers = (len(LAYERS) * own.wall.depth).astype(int).clip(max=len(LAYERS) - 1)
        regions = own.regions | {one.region: own.regions["global"]}
        regions |= {name: layers == index for index, name in enumerate(LAYERS) if index in layers}
        lengths = {name: own.stretches["longitudinal"][:, voxels] for name, voxels in regions.items()}
        if (line := one.free_wall()) is not None:
            lengths[FREE_WALL] = np.linalg.norm(np.diff(line, axis=1), axis=-1).sum(axis=1, keepdims=True)
        for name, length in lengths.items():
            matched, weights = matching @ length, own.weights[regions[name]] if name in regions else None
            stretch = matched / matched[of_stack.beat.end_diastole]
            strains = [engineering_strain(stretch), green_lagrange_strain(stretch)]
            means.setdefault(name, []).append(100 * np.average(strains, axis=-1, weights=weights))
    curves = []
    for name, parts in means.items():
        strain, green_lagrange = np.where(of_stack.beat.shown, np.mean(parts, axis=0), np.nan)
        curves.append(
            Curve(
                region=name,
                direction="longitudinal",
                engineering=strain,
                green_lagrange=green_lagrange,
                rate=rate_of(strain, of_stack.beat, stack.times_s),
                caution="",
            )
        )
    return curves


def view_measures(views: list[MeasuredView], curves: list[Curve], of_stack: Deformation) -> dict[str, Any]:
    peaks = {curve.region: peak(curve.engineering[of_stack.beat.cycles[0].systole]) for curve in curves}
    by_view = {one.region: one.deformation.beat.mapse_mm for one in views}
    return {
        "views": {one.name: one.view.kind for one in views},
        "mapse_mm": float(np.mean(list(by_view.values()))),
        "mapse_by_view_mm": by_view,
        "longitudinal_strain_by_view_percent": {name: peaks[name] for name in by_view},
        "longitudinal_strain_by_layer_percent": {name: peaks[name] for name in LAYERS if name in peaks},
        **({f"{FREE_WALL}_strain_percent": peaks[FREE_WALL]} if FREE_WALL in peaks else {}),
    }


def shift_table(layout: Layout, main: str) -> dict[str, list[Any]]:
    """How far each slice's heart lies from where most of the stack has it, in RAS millimetres."""
    rows = [(main, index, -shift) for index, shift in enumerate(layout.shifts) if shift.any()]
    rows += [(name, 0, -view.shift) for name, view in layout.views.items()]
    names, slices, shifts = zip(*rows, strict=True)
    columns = {f"{axis}_mm": column.tolist() for axis, column in zip("ras", np.transpose(shifts), strict=True)}
    return {"series": [*names], "slice": [*slices], **columns, "shift_mm": np.linalg.norm(shifts, axis=1).tolist()}
