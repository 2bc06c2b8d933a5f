"""The analysis's part of the report."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np

from regcore import Array, Film, Picture, Section, Series, Table, line_chart
from regcore_cine.analysis import summary
from regcore_cine.analysis.deformation import Deformation
from regcore_cine.analysis.panels import panels_of
from regcore_cine.analysis.pictures import Strip, tracked_wall
from regcore_cine.analysis.regions import segment_key
from regcore_heart.bullseye import bullseyes
from regcore_heart.wall import LEVELS, NAMES
from regcore_standard.plotting import ColourScale, with_colour_bars

_LIMITS_PERCENT = {"circumferential": 30, "radial": 100, "longitudinal": 30}
_STRAIN_AXIS = "engineering strain, %"
_PEAK_COLUMNS = {
    "peak_engineering_strain_percent": "peak, engineering, %",
    "end_systolic_engineering_strain_percent": "end-systolic, engineering, %",
    "peak_green_lagrange_strain_percent": "peak, Green–Lagrange, %",
    "end_systolic_green_lagrange_strain_percent": "end-systolic, Green–Lagrange, %",
    "peak_systolic_strain_rate_per_s": "peak systolic rate, 1/s",
    "peak_diastolic_strain_rate_per_s": "peak diastolic rate, 1/s",
}
_GROUP_TITLES = {
    "septum_aha": "septum, AHA's (2, 3, 8, 9, 14)",
    "free_wall_aha": "free wall, AHA's (the rest of 1–16)",
    "septum_warppinn": "septum, WarpPINN's (1–3, 7–9, 13, 14)",
    "free_wall_warppinn": "free wall, WarpPINN's (4, 5, 10, 11, 15, 16)",
}

Items = list[str | Picture | Film | Table]


class Report:
    def __init__(self, series: Series, deformation: Deformation, curves: Sequence[summary.Curve]) -> None:
        self.series, self.deformation, self.wall, self.beat = series, deformation, deformation.wall, deformation.beat
        self.curves = {(curve.region, curve.direction): curve for curve in curves}
        self.times = summary.usable_times(series)
        self.panels, self.directions = panels_of(deformation), list(deformation.stretches)

    def sections(self, maps: Mapping[str, Array]) -> list[Section]:
        parts = {
            "Tracking": self._tracking(),
            "Global strain": self._global(),
            "Regional strain": self._regional(),
            "Cavity" if self.wall.view == "long-axis" else "Cavity and rotation": self._ventricle(),
            "Maps": self._maps(maps),
        }
        return [Section(title, items) for title, items in parts.items() if items]

    def _tracking(self) -> Items:
        overlay, systole = tracked_wall(self.deformation), self.beat.end_systole
        seen = "" if self.wall.view == "long-axis" else " Slices are seen from the apex."
        leaves = " A contour vanishes where the wall leaves its slice." if self.wall.view == "stack" else ""
        caption = f"The labelled wall, carried by the tracked motion over the original frames.{seen}{leaves}"
        strip = Strip(self.series, self.panels)
        film = strip.film(overlay, {self.beat.end_diastole: "end-diastole", systole: "end-systole"}, caption)
        return [film, Picture.from_array(strip.still(systole, overlay), f"End-systole, frame {systole}.", lossy=True)]

    def _global(self) -> Items:
        own = {direction: self.curves["global", direction] for direction in self.directions}
        over = "the whole wall" if self.wall.view != "stack" else "the wall without its apical cap"
        caption = f"The mean over {over}, from frame {self.beat.end_diastole}.{self._caution('longitudinal')}"
        items = self._chart({name: curve.engineering for name, curve in own.items()}, _STRAIN_AXIS, caption)
        if summary.has_rates(self.times):
            caption = f"The rate of engineering strain.{self._caution('longitudinal')}"
            items += self._chart({name: curve.rate for name, curve in own.items()}, "strain rate, 1/s", caption)
        peaks = [summary.peaks_of(curve, self.beat, self.times) for curve in own.values()]
        columns = {
            title: np.round([row[key] for row in peaks], 2 if "rate" in key else 1)
            for key, title in _PEAK_COLUMNS.items()
            if np.isfinite(peaks[0][key])
        }
        caption = f"A peak is that of the mean curve.{self._caution('longitudinal')}"
        return [*items, Table({"direction": list(own)} | columns, caption)]

    def _regional(self) -> Items:
        main = self.directions[0]
        regions, items = self.deformation.regions, self._bullseyes()
        if self.wall.view == "long-axis":
            items += self._along_wall()
        for names, by in (
            ({level: level for level in LEVELS}, "by third of the long axis"),
            ({"septum_aha": "septum", "free_wall_aha": "free wall"}, "in the AHA's septum and free wall"),
        ):
            if curves := {title: self.curves[key, main].engineering for key, title in names.items() if key in regions}:
                items += self._chart(curves, _STRAIN_AXIS, f"{main.capitalize()} strain {by}.")
        titles = {level: level for level in LEVELS} | _GROUP_TITLES
        if self.wall.view != "stack":  # a bullseye would be mostly empty
            titles |= {segment_key(number): f"{number}, {name}" for number, name in enumerate(NAMES, 1)}
        if shown := [key for key in titles if key in regions]:
            columns: dict[str, Any] = {"region": [titles[key] for key in shown]}
            columns |= {name: [round(self._systolic(key, name), 1) for key in shown] for name in self.directions}
            items.append(Table(columns, f"End-systolic engineering strain, %.{self._caution('longitudinal')}"))
        return items

    def _bullseyes(self) -> Items:
        present = [number for number in range(1, 17) if segment_key(number) in self.deformation.regions]
        discs = [
            ({number: self._systolic(segment_key(number), name) for number in present}, self._scale(name))
            for name in self.directions
        ]
        caption = f"End-systolic strain by AHA segment.{self._caution('longitudinal')}"
        return [bullseyes(discs, caption, segments=16)] if present and self.wall.view == "stack" else []

    def _along_wall(self) -> Items:
        table = summary.along_wall(self.deformation)
        side = " The septum is on the left." if self.wall.septum else ""
        return [
            line_chart(
                {name: (table["from_apex_mm"], table[summary.map_name(name)])},
                "along the wall from the apex, mm",
                _STRAIN_AXIS,
                f"End-systolic {name} strain from one side of the valve to the other.{side}",
            )
            for name in self.directions
        ]

    def _ventricle(self) -> Items:
        name, size = next(iter(self.beat.curves.items()))
        volume = name == "cavity_volume_ml"
        caption = f"{'Ejection fraction' if volume else 'Fractional area change'} {self.beat.emptying_percent:.0f}%."
        items = self._chart({name: size}, "cavity volume, mL" if volume else "cavity area, cm²", caption)
        angles = {key[:-4].replace("_", " "): value for key, value in self.beat.curves.items() if key.endswith("_deg")}
        if angles:
            caption = "Anticlockwise as seen from the apex. Cine images show little of it."
            items += self._chart(angles, "rotation, °", caption)
        return items

    def _maps(self, maps: Mapping[str, Array]) -> Items:
        mask = np.zeros(self.series.grid.shape, bool)
        mask[tuple(self.wall.voxels.T)] = True
        reach, ratio = (0.3, "volumes") if self.wall.view == "stack" else (0.6, "areas")
        shown = [(maps[summary.map_name(name)], self._scale(name)) for name in self.directions[:2]]
        shown.append((maps["end_systolic_jacobian"], ColourScale(1 - reach, 1 + reach, f"J, the ratio of {ratio}")))
        strip = Strip(self.series, [panel for panel in self.panels if panel.cuts != "lengthwise"], 240)
        about = f"Each part of the wall at end-systole, drawn where it lies in frame {self.series.reference}."
        return [with_colour_bars(strip.coloured(shown, mask), about, 3 // len(strip.panels))]

    def _chart(self, curves: Mapping[str, Array], y_label: str, caption: str) -> Items:
        """Nothing for a series of two, whose tables say it all."""
        if len(self.series) < 3:
            return []
        x, x_label = (np.arange(len(self.series)), "frame") if self.times is None else (1000 * self.times, "time, ms")
        return [line_chart({name: (x, y) for name, y in curves.items()}, x_label, y_label, caption)]

    def _systolic(self, region: str, direction: str) -> float:
        return float(self.curves[region, direction].engineering[self.beat.end_systole])

    def _scale(self, direction: str) -> ColourScale:
        return ColourScale(-_LIMITS_PERCENT[direction], _LIMITS_PERCENT[direction], f"{direction} {_STRAIN_AXIS}")

    def _caution(self, direction: str) -> str:
        return f" {summary.STACK_CAUTION.capitalize()}." * (direction == "longitudinal" and self.wall.view == "stack")
