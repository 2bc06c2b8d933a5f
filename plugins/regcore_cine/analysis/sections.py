"""The analysis's part of the report."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np

from regcore import Array, Film, Picture, Section, Table, line_chart
from regcore_cine.analysis import summary
from regcore_cine.analysis.curves import Curve, measured_directions, peak
from regcore_cine.analysis.deformation import Deformation
from regcore_cine.analysis.panels import panels_of, slices_of
from regcore_cine.analysis.pictures import Strip, labelled_outlines, tracked_wall
from regcore_cine.analysis.regions import segment_key
from regcore_heart.bullseye import bullseyes
from regcore_heart.wall import LEVELS, NAMES
from regcore_standard.plotting import ColourScale, side_by_side, with_colour_bars

_LIMITS_PERCENT = {"circumferential": 30, "radial": 100, "longitudinal": 30}
_THICKEST_MM = 20  # in an adult
_STRAIN_AXIS = "engineering strain, %"
_PEAK_COLUMNS = {
    "peak_engineering_strain_percent": "peak, %",
    "end_systolic_engineering_strain_percent": "end-systolic, %",
    "interval_low_peak_engineering_strain_percent": "90% interval, from",
    "interval_high_peak_engineering_strain_percent": "to",
    "post_systolic_shortening_percent": "post-systolic shortening, points",
    "peak_green_lagrange_strain_percent": "peak Green–Lagrange, %",
    "peak_systolic_strain_rate_per_s": "systolic rate, 1/s",
    "peak_early_diastolic_strain_rate_per_s": "early diastolic rate, 1/s",
    "peak_late_diastolic_strain_rate_per_s": "late diastolic rate, 1/s",
}
_VOLUME_COLUMNS = {
    "end_diastolic_volume_ml": "end-diastolic, mL",
    "end_systolic_volume_ml": "end-systolic, mL",
    "stroke_volume_ml": "stroke, mL",
    "ejection_fraction_percent": "ejection fraction, %",
    "mass_g": "mass, g",
    "end_diastolic_volume_ml_m2": "end-diastolic, mL/m²",
    "end_systolic_volume_ml_m2": "end-systolic, mL/m²",
    "mass_g_m2": "mass, g/m²",
}
_GROUP_TITLES = {
    "septum_aha": "septum, AHA's (2, 3, 8, 9, 14)",
    "free_wall_aha": "free wall, AHA's (the rest of 1–16)",
    "septum_warppinn": "septum, WarpPINN's (1–3, 7–9, 13, 14)",
    "free_wall_warppinn": "free wall, WarpPINN's (4, 5, 10, 11, 15, 16)",
}
_THIRDS = {"basal": range(1, 7), "mid": range(7, 13), "apical": range(13, 17)}

Items = list[str | Picture | Film | Table]


class Report:
    def __init__(self, deformation: Deformation, curves: Sequence[Curve]) -> None:
        self.series, self.deformation = deformation.series, deformation
        self.wall, self.beat = deformation.wall, deformation.beat
        self.curves = {(curve.region, curve.direction): curve for curve in curves}
        self.panels, self.directions = panels_of(deformation), measured_directions(curves)
        self.phases = {self.beat.end_diastole: "end-diastole", self.beat.end_systole: "end-systole"}

    def sections(self, measures: Mapping[str, Any], thickness: Mapping[str, float]) -> list[Section]:
        parts = {
            "Tracking": self._tracking(),
            "Volumes" if "stroke_volume_ml" in measures else "Cavity": self._ventricles(measures),
            "Global strain": self._global(measures),
            "Regional strain": self._regional(thickness),
            "Maps": self._maps(summary.maps_of(self.deformation, self.wall, self.deformation.transform)),
        }
        return [Section(title, items) for title, items in parts.items() if items]

    def thumbnail(self) -> Picture:
        """Each third of the ventricle at end-diastole, and again at end-systole."""
        strip, overlay = Strip(self.series, self.panels[:3], 128), tracked_wall(self.deformation, spokes=False)
        pixels = side_by_side([strip.still(frame, overlay, name) for frame, name in self.phases.items()])
        return Picture.from_array(pixels, "The tracked wall at end-diastole and end-systole.", lossy=True)

    def _tracking(self) -> Items:
        overlay, systole = tracked_wall(self.deformation), self.beat.end_systole
        seen = "" if self.wall.view == "long-axis" else " Slices are seen from the apex."
        leaves = " A contour vanishes where the wall leaves its slice." if self.wall.view == "stack" else ""
        caption = f"The wall of frame {self.series.reference}, carried by the tracked motion.{seen}{leaves}"
        strip = Strip(self.series, self.panels)
        still = Picture.from_array(strip.still(systole, overlay), f"End-systole, frame {systole}.", lossy=True)
        return [strip.film(overlay, self.phases, caption), still]

    def _ventricles(self, measures: Mapping[str, Any]) -> Items:
        items: Items = []
        sides = {"left": "", "right": "right_ventricle_"}
        if sides := {side: key for side, key in sides.items() if f"{key}stroke_volume_ml" in measures}:
            columns = {
                title: [_known_digits(measures.get(side + key, np.nan)) for side in sides.values()]
                for key, title in _VOLUME_COLUMNS.items()
                if key in measures
            }
            source = "Counted in each frame's own labels" if self.beat.counted else "From the tracked endocardium"
            items.append(Table({"ventricle": list(sides)} | columns, f"{source}."))
        name, size = next(iter(self.beat.curves.items()))
        if name == "cavity_volume_ml":
            right = self.beat.curves.get("right_ventricle_volume_ml")
            both = right is not None and np.isfinite(right[self.beat.shown]).all()
            curves = {"left ventricle": size} | ({"right ventricle": np.asarray(right)} if both else {})
            items += self._chart(curves, "volume, mL", "The cavity over the heartbeat.", "volumes")
        else:
            items += self._chart(
                {name: size}, "area, cm²", f"Fractional area change {self.beat.emptying_percent:.0f}%.", "area"
            )
        angles = {key[:-4].replace("_", " "): value for key, value in self.beat.curves.items() if key.endswith("_deg")}
        if angles:
            caption = "Anticlockwise as seen from the apex."
            items += self._chart(angles, "rotation, °", caption, "rotation")
        if self.wall.view == "stack" and all(self.beat.labels.complete[frame].any() for frame in self.phases):
            strip = Strip(self.series, slices_of(self.deformation, self.panels[0]))
            rows = [strip.still(frame, labelled_outlines(self.beat.labels)) for frame in self.phases]
            caption = "The outlines that are counted, from base to apex: end-diastole above, and end-systole below."
            items.append(Picture.from_array(np.vstack(rows), caption, lossy=True))
        return items

    def _global(self, measures: Mapping[str, Any]) -> Items:
        own = {direction: self.curves["global", direction] for direction in self.directions}
        over = "the whole wall" if self.wall.view != "stack" else "the wall without its apical cap"
        over += ", and for longitudinal strain over the long-axis views" * (len(own) == 3)
        caption = f"The mean over {over}, from frame {self.beat.end_diastole}."
        items = self._chart({name: curve.engineering for name, curve in own.items()}, _STRAIN_AXIS, caption, "strain")
        if self.beat.cycles[0].has_rates:
            items += self._chart(
                {name: curve.rate for name, curve in own.items()}, "strain rate, 1/s", "Its rate.", "strain-rate"
            )
        peaks = [measures["regions"]["global"][direction] for direction in own]
        columns = {
            title: [_text(row.get(key, np.nan), 2 if "rate" in key else 1) for row in peaks]
            for key, title in _PEAK_COLUMNS.items()
            if any(np.isfinite(row.get(key, np.nan)) for row in peaks)
        }
        caption = "Engineering strain unless named. A peak is that of the mean curve in systole."
        return [*items, Table({"direction": list(own)} | columns, caption)]

    def _regional(self, thickness: Mapping[str, float]) -> Items:
        main, regions = self.deformation.along, self.deformation.regions
        present = [number for number in range(1, 17) if segment_key(number) in regions]
        items = self._along_wall() if self.wall.view == "long-axis" else self._bullseyes(present, thickness)
        groups = {f"{third} segments": numbers for third, numbers in _THIRDS.items()}
        for title, numbers in ({"segments": range(1, 17)} if self.wall.view == "long-axis" else groups).items():
            own = {_short_name(n): self.curves[segment_key(n), main].engineering for n in numbers if n in present}
            items += self._chart(
                own, _STRAIN_AXIS, f"{main.capitalize()} strain of the {title}.", title.replace(" ", "-")
            )
        if "longitudinal" in self.directions[1:]:
            for title, numbers in groups.items():
                keys = {_short_name(n): (segment_key(n), "longitudinal") for n in numbers}
                own = {name: self.curves[key].engineering for name, key in keys.items() if self._is_known(*key)}
                name = f"longitudinal-{title.replace(' ', '-')}"
                items += self._chart(own, _STRAIN_AXIS, f"Longitudinal strain of the {title}.", name)
        if not present:
            own = {level: self.curves[level, main].engineering for level in LEVELS if level in regions}
            items += self._chart(own, _STRAIN_AXIS, f"{main.capitalize()} strain by third of the long axis.", "thirds")
        titles = {level: level for level in LEVELS} | _GROUP_TITLES
        if self.wall.view != "stack":  # a bullseye would be mostly empty
            titles |= {segment_key(number): f"{number}, {name}" for number, name in enumerate(NAMES, 1)}
        if shown := [key for key in titles if key in regions]:
            columns: dict[str, Any] = {"region": [titles[key] for key in shown]}
            columns |= {f"{name}, %": [_text(self._systolic(key, name)) for key in shown] for name in self.directions}
            columns["thickness, mm"] = [_text(thickness.get(key, np.nan), 1) for key in shown]
            items.append(Table(columns, "Peak systolic engineering strain, and the wall's thickness at end-diastole."))
        return items

    def _bullseyes(self, present: Sequence[int], thickness: Mapping[str, float]) -> Items:
        if not present or self.wall.view != "stack":
            return []
        with_cap = self._is_known(segment_key(17), "longitudinal")
        discs = [
            (
                {n: self._systolic(segment_key(n), name) for n in range(1, 17 + (name == "longitudinal"))},
                _scale(name, "peak systolic"),
            )
            for name in self.directions
        ]
        if self.wall.scale > 0.3:  # whole millimetres say nothing of a rodent's wall
            own = {n: thickness.get(segment_key(n), np.nan) for n in present}
            discs.append((own, ColourScale(0, _THICKEST_MM, "wall thickness, mm", "viridis")))
        caption = "By AHA segment: peak systolic strain, and thickness at end-diastole."
        return [bullseyes(discs, caption + " No view measures what is grey." * with_cap, segments=16 + with_cap)]

    def _along_wall(self) -> Items:
        table = summary.along_wall(self.deformation)
        side = " The septum is on the left." if self.wall.septum else ""
        curves = {name: (table["from_apex_mm"], table[summary.map_name(name)]) for name in self.directions}
        caption = f"End-systolic strain from one side of the valve to the other.{side}"
        return [line_chart(curves, "along the wall from the apex, mm", _STRAIN_AXIS, caption, "along-wall")]

    def _maps(self, maps: Mapping[str, Array]) -> Items:
        mask = np.zeros(self.series.grid.shape, bool)
        mask[tuple(self.wall.voxels.T)] = True
        reach, ratio = (0.3, "volumes") if self.wall.view == "stack" else (0.6, "areas")
        shown = [(maps[summary.map_name(name)], _scale(name, "end-systolic")) for name in self.deformation.reported]
        shown.append((maps["end_systolic_jacobian"], ColourScale(1 - reach, 1 + reach, f"J, the ratio of {ratio}")))
        strip = Strip(self.series, self.panels[:3], 240)
        about = f"Each part of the wall at end-systole, drawn where it lies in frame {self.series.reference}."
        return [with_colour_bars(strip.coloured(shown, mask), about, 3 // len(strip.panels))]

    def _chart(self, curves: Mapping[str, Array], y_label: str, caption: str, name: str) -> Items:
        """Nothing for a series of two, whose tables say it all."""
        times = self.series.times_s
        if len(self.series) < 3 or not curves:
            return []
        timed = times is not None and np.isfinite(self.beat.cycles[0].duration_s)
        x, x_label = (1000 * np.asarray(times), "time, ms") if timed else (np.arange(len(self.series)), "frame")
        return [line_chart({key: (x, y) for key, y in curves.items()}, x_label, y_label, caption, name)]

    def _systolic(self, region: str, direction: str) -> float:
        curve = self.curves.get((region, direction))
        return peak(curve.engineering[self.beat.cycles[0].systole]) if curve else np.nan

    def _is_known(self, region: str, direction: str) -> bool:
        return bool(np.isfinite(self._systolic(region, direction)))


def _scale(direction: str, moment: str) -> ColourScale:
    return ColourScale(-_LIMITS_PERCENT[direction], _LIMITS_PERCENT[direction], f"{moment} {direction} strain, %")


def _short_name(segment: int) -> str:
    return f"{segment} {NAMES[segment - 1].split()[1]}"


def _text(value: float, decimals: int = 0) -> str:
    return f"{value:z.{decimals}f}" if np.isfinite(value) else ""


def _known_digits(value: float) -> str:
    """Whole numbers, but two figures of a small heart's."""
    return f"{value:.2g}" if abs(value) < 10 else _text(value)
