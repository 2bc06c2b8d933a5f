"""The analysis's part of the report."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from typing import Any

import attrs
import numpy as np

from regcore import Array, Picture, Section, Series, Table
from regcore_cine.analysis.curves import Curve as StrainCurve
from regcore_cine.analysis.deformation import Deformation
from regcore_cine.analysis.editing import main_tools
from regcore_cine.analysis.images import clock_of, long_axis_view, main_view, strain_scale
from regcore_cine.analysis.long_axes import MeasuredView
from regcore_cine.analysis.panels import FEWEST_FRAMES_FOR_CURVES, SEGMENTS, Panel, StrainPanels, filled, number, text
from regcore_cine.analysis.summary import STACK_WARNING
from regcore_heart.display import WHOLE_WALL, aha_bullseye
from regcore_standard.plotting import ColourScale
from regcore_standard.viewer import Chart, Curve, Tile, Viewer, thumbnail
from regcore_standard.viewer.figures import spread

TITLES = {
    "ejection_fraction_percent": "LVEF",
    "fractional_area_change_percent": "FAC",
    "peak_longitudinal_engineering_strain_percent": "GLS",
    STACK_WARNING: "GLS",
    "peak_circumferential_engineering_strain_percent": "GCS",
    "peak_radial_engineering_strain_percent": "GRS",
    "end_diastolic_volume_ml": "EDV",
    "end_systolic_volume_ml": "ESV",
    "stroke_volume_ml": "SV",
    "mass_g": "LV mass",
    "end_diastolic_volume_ml_m2": "EDV index",
    "mass_g_m2": "Mass index",
    "mapse_mm": "MAPSE",
    "peak_twist_deg": "Twist",
    "right_ventricle_ejection_fraction_percent": "RVEF",
    "right_ventricle_free_wall_strain_percent": "RV free wall",
    "end_systolic_frame": "ES frame",
}
"""As clinics name the main measures."""

_THICKEST_MM = 20  # in an adult
_VOLUME_ROWS = {
    "end_diastolic_volume_ml": "end-diastolic volume, mL",
    "end_systolic_volume_ml": "end-systolic volume, mL",
    "stroke_volume_ml": "stroke volume, mL",
    "ejection_fraction_percent": "ejection fraction, %",
    "mass_g": "mass, g",
    "end_diastolic_volume_ml_m2": "end-diastolic volume, mL/m²",
    "end_systolic_volume_ml_m2": "end-systolic volume, mL/m²",
    "mass_g_m2": "mass, g/m²",
    "end_diastolic_area_cm2": "end-diastolic area, cm²",
    "end_systolic_area_cm2": "end-systolic area, cm²",
    "fractional_area_change_percent": "fractional area change, %",
}


class Report:
    """Of the series `name`, which is `stack`, and of its long-axis `views`."""

    def __init__(self, name: str, stack: Series, deformation: Deformation, views: Sequence[MeasuredView]) -> None:
        self.deformation, self.wall, self.beat = deformation, deformation.wall, deformation.beat
        main = attrs.evolve(main_view(deformation, name), tools=main_tools(deformation, stack.reference))
        self.views = [main, *(long_axis_view(one, stack, deformation) for one in views)]
        self._name, self._measured = name, views

    def sections(self, curves: Sequence[StrainCurve], measures: Mapping[str, Any], shifts: Array) -> list[Section]:
        """`shifts` (Z, 3) are those of the stack's breath-holds."""
        strain = StrainPanels(self.deformation, curves, measures)
        panels = {direction.capitalize(): strain.of_direction(direction) for direction in strain.directions}
        panels |= {
            "Global": strain.of_whole_wall(),
            "Volumes" if "stroke_volume_ml" in measures else "Cavity": self._cavity(measures),
        }
        panels |= {"Rotation": self._rotation(), "Thickness": self._thickness(measures["wall_thickness_by_region_mm"])}
        caption = (
            "Counted outlines are a frame's own labels. The tracked wall is that of frame "
            f"{self.deformation.series.reference}, carried by the motion that strain is measured in."
        )
        caption += " It vanishes where the tissue leaves a slice." * (self.wall.view == "stack")
        caption += " Slices are seen from the apex." * (self.wall.view != "long-axis")
        withheld = [
            strain_scale(name, "end-systolic")
            for name in strain.directions
            if np.isnan(number(measures.get(f"end_systolic_{name}_engineering_strain_percent")))
        ]
        views = [attrs.evolve(v, maps=[own for own in v.maps if own.scale not in withheld]) for v in self.views]
        viewer = Viewer(views, {name: items for name, items in panels.items() if items}, caption)
        return [Section("Cine", [viewer]), *([self._long_axes(measures, shifts)] if self._measured else [])]

    def thumbnail(self) -> Picture:
        """Three slices at end-diastole, and again at end-systole."""
        view = self.views[0]
        slices = spread(view.main_slices, 3)
        tiles = [
            Tile(view, n, frame, name * (n == slices[0])) for frame, name in view.key_frames.items() for n in slices
        ]
        return thumbnail(tiles, "The counted and tracked outlines at end-diastole and end-systole.")

    def _cavity(self, measures: Mapping[str, Any]) -> Panel:
        name, size = next(iter(self.beat.curves.items()))
        curves, right = {"left ventricle": size}, self.beat.curves.get("right_ventricle_volume_ml")
        if right is not None and np.isfinite(right[self.beat.shown]).all():
            curves["right ventricle"] = right
        title, y_label = ("Volumes", "volume, mL") if name == "cavity_volume_ml" else ("Cavity area", "area, cm²")
        rows = [key for key in _VOLUME_ROWS if key in measures]
        sides = {"left ventricle": "", "right ventricle": "right_ventricle_"}
        columns = {side: [_known_digits(measures.get(prefix + key)) for key in rows] for side, prefix in sides.items()}
        source = "Counted in each frame's own labels." if self.beat.counted else "From the tracked endocardium."
        table = Table({"measure": [_VOLUME_ROWS[key] for key in rows]} | filled(columns), source)
        return [*self._chart(title, curves, y_label), table]

    def _rotation(self) -> Panel:
        angles = {key[:-4].replace("_", " "): value for key, value in self.beat.curves.items() if key.endswith("_deg")}
        chart = self._chart("Rotation", angles, "rotation, °")
        return [*chart, "Anticlockwise as seen from the apex. Twist is apical less basal rotation."] if chart else []

    def _thickness(self, by_region: Mapping[str, Any]) -> Panel:
        titles = {"global": WHOLE_WALL} | SEGMENTS
        values = {title: number(by_region[key]) for key, title in titles.items() if key in by_region}
        small = self.wall.scale < 0.3  # whole millimetres say nothing of a rodent's wall
        scale = ColourScale(0, _THICKEST_MM / (8 if small else 1), "end-diastolic wall thickness, mm", "viridis")
        columns = {"region": list(values), "thickness, mm": [text(value, 1 + small) for value in values.values()]}
        discs = [aha_bullseye(values, scale, decimals=int(small))] if len(values) > 1 else []
        return [*discs, Table(columns, "Within the slices, at end-diastole.")]

    def _chart(self, title: str, curves: Mapping[str, Array], y_label: str) -> Panel:
        times, x_label = clock_of(self.deformation)
        curves = {name: y for name, y in curves.items() if np.isfinite(y).any()}
        if len(times) < FEWEST_FRAMES_FOR_CURVES or not curves:
            return []
        return [Chart(title, [Curve(name, times, y) for name, y in curves.items()], x_label, y_label, timed=True)]

    def _long_axes(self, measures: Mapping[str, Any], shifts: Array) -> Section:
        rows = [(one.view.kind, one.name, one.deformation, one.view.shift, one.region) for one in self._measured]
        rows.append(("short-axis stack", self._name, self.deformation, max(shifts, key=np.linalg.norm), ""))
        kinds, names, deformations, moved, keys = zip(*rows, strict=True)
        strains, travels, layers = (
            measures.get(name) or {}
            for name in (
                "longitudinal_strain_by_view_percent",
                "mapse_by_view_mm",
                "longitudinal_strain_by_layer_percent",
            )
        )
        columns = {
            "view": kinds,
            "series": names,
            "frames": [len(own.series) for own in deformations],
            "heart rate, 1/min": [text(60 / own.beat.cycles[0].duration_s) for own in deformations],
            "largest breath-hold shift, mm": [text(np.linalg.norm(shift)) for shift in moved],
            "longitudinal strain, %": [text(strains.get(key)) for key in keys],
            "MAPSE, mm": [text(travels.get(key)) for key in keys],
        }
        by_layer = ", ".join(f"{name} {text(value)}%" for name, value in layers.items())
        caption = f"Views are named by how their planes cut the heart. Longitudinal strain by layer: {by_layer}."
        return Section("Long-axis views", [Table(columns, caption)])


def _known_digits(value: Any) -> str:
    """Whole numbers, but two figures of a small heart's."""
    return f"{value:.2g}" if abs(number(value)) < 10 else text(value)
