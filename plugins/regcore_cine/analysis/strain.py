"""The analysis of cine images: from a tracked wall to strain, twist, volumes and their report."""

from __future__ import annotations

import numpy as np

from regcore import Array, Context, Findings, InputError, Registration, Series, component, option
from regcore_cine.analysis import summary
from regcore_cine.analysis.checks import wall_checks
from regcore_cine.analysis.deformation import Deformation, wall_strain
from regcore_cine.analysis.sections import Report
from regcore_cine.analysis.unlabelled import unlabelled_findings
from regcore_heart.wall import Level, SliceView, segments_of, wall_of

_HEADLINE = (
    *(f"peak_{name}_engineering_strain_percent" for name in ("circumferential", "radial", "longitudinal")),
    *(summary.STACK_WARNING, "ejection_fraction_percent", "fractional_area_change_percent"),
    *("end_diastolic_volume_ml", "end_systolic_volume_ml", "peak_twist_deg", "end_systolic_frame"),
)


@component
class Strain:
    """Strain from end-diastole in the left ventricle's wall: in a stack, one short-axis slice or a long-axis slice."""

    view: SliceView = option(default="auto", help="What one slice shows. By default the wall's shape tells.")
    level: Level = option(default="mid", help="The third that one short-axis slice lies in, to number its segments.")

    def check(self, series: Series) -> None:
        if np.ptp(series.facts.get("bvalue", 0)) > 0:
            raise InputError("these frames have b-values, so they are diffusion images and no cine; use `dtcmr`")
        if series.labels is not None:
            segments_of(series, wall_of(series, self.view, self.level))

    def analyse(self, registration: Registration, context: Context) -> Findings:
        series = registration.series
        if series.labels is None:
            context.note(
                "The frames are tracked, but strain needs labels: draw the left ventricle's wall on frame "
                f"{series.reference}, then run again with --labels FILE, which guides the tracking too, or measure "
                "this result with regcore analyze DIR --labels FILE."
            )
            return unlabelled_findings(registration)
        deformation = wall_strain(series, registration.transform, wall_of(series, self.view, self.level))
        times = summary.usable_times(series)
        for note in [*self._view_notes(deformation, series), *_time_notes(deformation, series, times)]:
            context.note(note)
        curves = summary.curves_of(deformation, times)
        measures = summary.measures_of(deformation, curves, times)
        maps = summary.maps_of(deformation, series.grid.shape)
        return Findings(
            measures=measures,
            headline=[name for name in _HEADLINE if name in measures],
            checks=wall_checks(deformation, registration),
            tables=summary.tables_of(deformation, curves, times),
            maps=maps,
            sections=Report(series, deformation, curves).sections(maps),
        )

    def _view_notes(self, deformation: Deformation, series: Series) -> list[str]:
        wall, notes = deformation.wall, list(deformation.wall.notes)
        mapped = series.labels is not None and series.labels.segments is not None
        if wall.view == "long-axis":
            notes.append("This is a long-axis slice: strain follows its wall, and volumes assume an ellipsoid.")
        elif wall.view == "short-axis":
            notes.append("One short-axis slice shows no longitudinal strain, twist or volume.")
        if deformation.segments is None:
            notes.append("There are no segments: they need a right ventricle against the wall, or --segments.")
        elif not mapped and wall.view == "long-axis":
            notes.append("Segments are numbered as in a four-chamber view, since the labels show a right ventricle.")
        elif not mapped and wall.view == "short-axis":
            notes.append(f"Segments are numbered for the {self.level} third; analyses.strain.level names another.")
        return notes


def _time_notes(deformation: Deformation, series: Series, times: Array | None) -> list[str]:
    rest = deformation.beat.end_diastole
    if rest == series.reference:
        notes = [f"Strain is relative to the reference, frame {rest}, which is taken as end-diastole."]
    else:
        notes = [
            f"Strain is relative to end-diastole, frame {rest}, where the cavity is clearly larger than in the "
            f"reference, frame {series.reference}."
        ]
    if not summary.has_rates(times):
        notes.append("There is no strain rate: it needs the times of eight or more frames within one heartbeat.")
    return notes
