"""The analysis of cine images: from a tracked wall to strain, twist, volumes and their report."""

from __future__ import annotations

import numpy as np

from regcore import Context, Findings, InputError, Registration, Series, component, option
from regcore_cine.analysis import summary, wording
from regcore_cine.analysis.checks import wall_checks
from regcore_cine.analysis.curves import curves_of
from regcore_cine.analysis.deformation import wall_strain
from regcore_cine.analysis.sections import Report
from regcore_cine.analysis.unlabelled import unlabelled_findings
from regcore_heart.wall import Level, SliceView, Wall, segments_of, wall_of

_HEADLINE = (
    *(f"peak_{name}_engineering_strain_percent" for name in ("circumferential", "radial", "longitudinal")),
    *(summary.STACK_WARNING, "ejection_fraction_percent", "fractional_area_change_percent"),
    *("end_diastolic_volume_ml", "end_systolic_volume_ml", "stroke_volume_ml", "mass_g"),
    *("right_ventricle_ejection_fraction_percent", "peak_twist_deg", "end_systolic_frame"),
)


@component
class Strain:
    """Strain from end-diastole in the left ventricle's wall: in a stack, one short-axis slice or a long-axis slice."""

    view: SliceView = option(default="auto", help="What one slice shows. By default the wall's shape tells.")
    level: Level = option(default="mid", help="The third that one short-axis slice lies in, to number its segments.")

    def check(self, series: Series) -> None:
        if np.ptp(series.facts.get("bvalue", 0)) > 0:
            raise InputError("these frames have b-values, so they are diffusion images and no cine; use `dtcmr`")
        if wall := self._wall(series):
            segments_of(series, wall)

    def analyse(self, registration: Registration, context: Context) -> Findings:
        series = registration.series
        if (wall := self._wall(series)) is None:
            context.note(
                "The frames are tracked, but strain needs labels. --labels FILE guides the tracking too; "
                "regcore analyze DIR --labels FILE measures this result as it is."
            )
            return unlabelled_findings(registration)
        deformation = wall_strain(series, registration.transform, wall)
        for note in wording.notes_on(deformation, series, self.level):
            context.note(note)
        curves, thickness = curves_of(deformation, series.times_s), summary.wall_thickness(deformation, series.grid)
        measures = summary.measures_of(deformation, curves)
        regional = summary.regional_of(deformation, measures["regions"], thickness)
        measures |= {"wall_thickness_mm": thickness.get("global", np.nan), "wall_thickness_by_region_mm": thickness}
        headline, pooled = (
            [name for name in _HEADLINE if name in measures],
            summary.cycle_curves_of(deformation, curves),
        )
        maps, report = summary.maps_of(deformation, series.grid.shape), Report(series, deformation, curves)
        return Findings(
            measures=measures,
            headline=headline,
            checks=wall_checks(deformation, registration),
            tables=summary.tables_of(deformation, curves, series.times_s),
            maps=maps,
            sections=report.sections(measures, thickness, maps),
            regional=regional,
            curves=pooled,
            meanings={name: wording.MEANINGS[name] for name in (*headline, *regional, *pooled)},
            methods=wording.methods_of(deformation),
            thumbnail=report.thumbnail(),
        )

    def _wall(self, series: Series) -> Wall | None:
        """None without labels, or if a segmenter's are no ventricle. Only the user's can be bad input."""
        try:
            return series.labels and wall_of(series, self.view, self.level)
        except InputError:
            if series.labels and series.labels.automatic and self.view != "long-axis":
                return None
            raise
