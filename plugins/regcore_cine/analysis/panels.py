"""The viewer's charts, bullseyes and tables of strain."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from typing import Any

import attrs
import numpy as np

from regcore import Table
from regcore_cine.analysis import summary
from regcore_cine.analysis.curves import Curve as StrainCurve, measured_directions
from regcore_cine.analysis.deformation import Deformation
from regcore_cine.analysis.images import clock_of, strain_scale
from regcore_cine.analysis.regions import segment_key
from regcore_heart.display import SEGMENT_TITLES, WHOLE_WALL, aha_bullseye
from regcore_heart.wall import LEVELS
from regcore_standard.plotting import ColourScale
from regcore_standard.viewer import Bullseye, Chart, Curve

Panel = list[str | Chart | Bullseye | Table]

FEWEST_FRAMES_FOR_CURVES = 3  # the tables say all of a series of two
SEGMENTS = {segment_key(number): title for number, title in SEGMENT_TITLES.items()}

_STRAIN_AXIS = "engineering strain, %"
_PEAK, _END = "peak_engineering_strain_percent", "end_systolic_engineering_strain_percent"
_LATE, _TIME = "post_systolic_shortening_percent", "time_to_peak_s"
_MOST_LATE_POINTS = 10
_GLOBAL_ROWS = {
    "peak Green–Lagrange strain, %": ("peak_{}_green_lagrange_strain_percent", 1),
    "systolic rate, 1/s": ("peak_systolic_{}_strain_rate_per_s", 2),
    "early diastolic rate, 1/s": ("peak_early_diastolic_{}_strain_rate_per_s", 2),
    "late diastolic rate, 1/s": ("peak_late_diastolic_{}_strain_rate_per_s", 2),
    "post-systolic shortening, points": ("{}_post_systolic_shortening_percent", 1),
    "mechanical dispersion, ms": ("{}_mechanical_dispersion_ms", 0),
}
_GROUPS: dict[str, str] = {
    **{level: level for level in LEVELS},
    "septum_aha": "AHA's septum",
    "free_wall_aha": "AHA's free wall",
    "septum_warppinn": "WarpPINN's septum",
    "free_wall_warppinn": "WarpPINN's free wall",
}
_CALIBRATION = " The 90% intervals are calibrated on simulated motion, and not on real hearts."


def number(value: Any) -> float:
    """NaN for a measure that is absent or withheld."""
    return np.nan if value is None else float(value)


def text(value: Any, decimals: int = 0) -> str:
    return f"{value:z.{decimals}f}" if np.isfinite(number(value)) else "–"


def filled(columns: Mapping[str, Sequence[str]]) -> dict[str, Sequence[str]]:
    """Without the columns that have no number."""
    return {title: cells for title, cells in columns.items() if set(cells) - {"–"}}


class StrainPanels:
    def __init__(self, deformation: Deformation, curves: Sequence[StrainCurve], measures: Mapping[str, Any]) -> None:
        self.deformation, self.measures, self.directions = deformation, measures, measured_directions(curves)
        self.curves = {(curve.region, curve.direction): curve for curve in curves}
        self.times, self.time_label = clock_of(deformation)
        self.charted = len(self.times) >= FEWEST_FRAMES_FOR_CURVES

    def of_direction(self, direction: str) -> Panel:
        """Region by region."""
        titles = {"global": WHOLE_WALL} | SEGMENTS | _GROUPS
        if self.deformation.wall.view == "stack" and direction != "longitudinal":
            del titles[segment_key(17)]  # short-axis directions mean nothing in the cap
        titles = {key: title for key, title in titles.items() if (key, direction) in self.curves}
        titles = {
            key: title for key, title in titles.items() if np.isfinite(self.curves[key, direction].engineering).any()
        }
        if not titles:
            return [f"{direction.capitalize()} strain is withheld. The flagged checks say why."]
        rows = {title: self.measures["regions"].get(key, {}).get(direction, {}) for key, title in titles.items()}
        segments = [key for key in titles if key in SEGMENTS]
        items: Panel = [*self._bullseyes(direction, rows)] if segments else []
        if self.charted:
            keys = ["global", *(segments or [key for key in titles if key in LEVELS])]
            curves = [self._curve(titles[key], key, direction) for key in keys if key in titles]
            title = f"{direction.capitalize()} strain by {'segment' if segments else 'region'}"
            items.append(Chart(title, curves, self.time_label, _STRAIN_AXIS, timed=True, by_region=True))
        columns = {
            "peak systolic, %": [text(row.get(_PEAK), 1) for row in rows.values()],
            "90% interval": [_span(row, _PEAK) for row in rows.values()],
            "end-systolic, %": [text(row.get(_END), 1) for row in rows.values()] * self.charted,
            "post-systolic, points": [text(row.get(_LATE), 1) for row in rows.values()] * self.charted,
            "time to peak, ms": [text(1000 * number(row.get(_TIME))) for row in rows.values()],
        }
        caption = f"{direction.capitalize()} engineering strain."
        if np.isfinite(spread := number(self.measures.get(f"{direction}_mechanical_dispersion_ms"))):
            caption += f" Mechanical dispersion, the SD of the segments' times to peak, is {spread:.0f} ms."
        caption += _CALIBRATION * ("90% interval" in filled(columns))
        return [*items, Table({"region": list(rows)} | filled(columns), caption)]

    def of_whole_wall(self) -> Panel:
        wall, beat, items = self.deformation.wall, self.deformation.beat, Panel()
        if self.charted:
            curves = [self._curve(name, "global", name) for name in self.directions]
            items.append(Chart("Global strain", curves, self.time_label, _STRAIN_AXIS, timed=True))
        if any(np.isfinite(self.curves["global", name].rate).any() for name in self.directions):
            rates = [Curve(name, self.times, self.curves["global", name].rate) for name in self.directions]
            items.append(Chart("Global strain rate", rates, self.time_label, "strain rate, 1/s", timed=True))
        if wall.view == "long-axis":
            table = summary.along_wall(self.deformation)
            along = [Curve(name, table["from_apex_mm"], table[summary.map_name(name)]) for name in self.directions]
            x_label = "from the apex, mm" + " (the septum is negative)" * bool(wall.septum)
            items.append(Chart("End-systolic strain along the wall", along, x_label, _STRAIN_AXIS))
        peaks = [self.measures["regions"]["global"].get(name, {}) for name in self.directions]
        rows = {
            "peak systolic strain, %": [text(row.get(_PEAK), 1) for row in peaks],
            "its 90% interval": [_span(row, _PEAK) for row in peaks],
            "end-systolic strain, %": [text(row.get(_END), 1) for row in peaks],
        }
        for title, (key, decimals) in _GLOBAL_ROWS.items():
            rows[title] = [text(self.measures.get(key.format(name)), decimals) for name in self.directions]
        shown = filled(rows)
        columns = {name: [cells[place] for cells in shown.values()] for place, name in enumerate(self.directions)}
        over = "the whole wall" if wall.view != "stack" else "the wall without its apical cap"
        over += ", and for longitudinal strain over the long-axis views" * (len(self.directions) == 3)
        caption = f"Of the mean over {over}, from frame {beat.end_diastole}."
        caption += _CALIBRATION * ("its 90% interval" in shown)
        return [*items, Table({"measure": list(shown)} | columns, caption)] if shown else []

    def _bullseyes(self, direction: str, rows: Mapping[str, Mapping[str, Any]]) -> list[Bullseye]:
        late = "thickening" if direction == "radial" else "shortening"
        beat_ms = 1000 * self.deformation.beat.cycles[0].duration_s
        scales = {_PEAK: strain_scale(direction, "peak systolic")}
        if self.charted:
            scales[_END] = strain_scale(direction, "end-systolic")
            scales[_LATE] = ColourScale(0, _MOST_LATE_POINTS, f"post-systolic {direction} {late}, points", "viridis")
            scales[_TIME] = ColourScale(
                0, np.round(0.8 * beat_ms, -2), f"time to peak {direction} strain, ms", "viridis"
            )
        discs = []
        for key, scale in scales.items():
            values = {title: number(row.get(key)) * (1000 if key == _TIME else 1) for title, row in rows.items()}
            spans = {title: _span(row, key) for title, row in rows.items()}
            remarks = {title: f"90% interval {span}, by simulation" for title, span in spans.items() if span != "–"}
            if np.isfinite([values.get(title, np.nan) for title in SEGMENTS.values()]).any():
                discs.append(aha_bullseye(values, attrs.evolve(scale, high=max(scale.high, 1)), remarks))
        return discs

    def _curve(self, title: str, region: str, direction: str) -> Curve:
        row = self.measures["regions"].get(region, {}).get(direction, {})
        low, high = (number(row.get(f"interval_{end}_{_PEAK}")) for end in ("low", "high"))
        bar = None if row.get("peak_frame") is None else (self.times[row["peak_frame"]], low, high)
        return Curve(title, self.times, self.curves[region, direction].engineering, interval=bar)


def _span(row: Mapping[str, Any], key: str) -> str:
    ends = [text(row.get(f"interval_{end}_{key}"), 1) for end in ("low", "high")]
    return "–" if "–" in (*ends, text(row.get(key))) else " to ".join(ends)
