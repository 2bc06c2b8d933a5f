"""The long-axis views' part of the report."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np

from regcore import Array, Picture, Section, Series, Table
from regcore_cine.analysis.deformation import Deformation
from regcore_cine.analysis.long_axes import MeasuredView
from regcore_cine.analysis.panels import Panel, panels_of
from regcore_cine.analysis.pictures import RIGHT, Overlay, Strip, tracked_wall
from regcore_cine.views.phases import nearest_frame
from regcore_standard.plotting import Lines, film, side_by_side

_SIDE_PX = 352
_WIDER = 1.3  # than a lone view's panel: room for the atrium and the right ventricle


def views_section(
    views: Sequence[MeasuredView], stack: Series, of_stack: Deformation, measures: Mapping[str, Any], shifts: Array
) -> Section:
    beat = of_stack.beat
    phases = {beat.end_diastole: "end-diastole", beat.end_systole: "end-systole"}
    strips = [(one.view.series, _strip(one), _overlay(one)) for one in views]
    stills = {
        frame: side_by_side(
            [
                strip.still(nearest_frame(stack, frame, own), lines, phases.get(frame, ""))
                for own, strip, lines in strips
            ]
        )
        for frame in range(len(stack))
    }
    rows = [(one.view.kind, one.name, one.view.series, one.deformation, one.view.shift) for one in views]
    rows.append(("short-axis stack", "main", stack, of_stack, max(shifts, key=np.linalg.norm)))
    kinds, names, series, deformations, moved = zip(*rows, strict=True)
    columns = {
        "view": kinds,
        "series": names,
        "frames": [len(own) for own in series],
        "heart rate, 1/min": [_whole(60 / own.beat.cycles[0].duration_s) for own in deformations],
        "largest breath-hold shift, mm": [_whole(float(np.linalg.norm(shift))) for shift in moved],
        "longitudinal strain, %": [*map(_whole, measures["longitudinal_strain_by_view_percent"].values()), ""],
        "MAPSE, mm": [*map(_whole, measures["mapse_by_view_mm"].values()), ""],
    }
    layers = measures["longitudinal_strain_by_layer_percent"]
    by_layer = ", ".join(f"{name} {_whole(value)}%" for name, value in layers.items())
    return Section(
        "Long-axis views",
        [
            Table(
                columns, f"Views are named by how their planes cut the heart. Longitudinal strain by layer: {by_layer}."
            ),
            film(
                stills, "The walls of the reference frame, carried by the study's motion. Views are matched by phase."
            ),
            Picture.from_array(stills[beat.end_systole], "End-systole.", lossy=True),
        ],
    )


def _strip(one: MeasuredView) -> Strip:
    (panel,) = panels_of(one.deformation)
    panel = Panel(panel.centre, panel.axes, _WIDER * panel.size_mm[0], one.view.kind)
    return Strip(one.view.series, [panel], _SIDE_PX)


def _overlay(one: MeasuredView) -> Overlay:
    left, line = tracked_wall(one.deformation, spokes=False), one.free_wall()
    return lambda panel, frame: [
        *left(panel, frame),
        *([] if line is None else [Lines([panel.project(line[frame])], RIGHT)]),
    ]


def _whole(value: float) -> str:
    return f"{value:z.0f}" if np.isfinite(value) else ""
