"""The `strain` analysis: from a tracked wall to strain, twist, volumes and their report."""

from __future__ import annotations

from collections.abc import Mapping
from typing import Any

import attrs
import numpy as np

from regcore import Context, Findings, InputError, Registration, Series, Study, component, option
from regcore_cine.analysis import long_axes, soundness, summary, wording
from regcore_cine.analysis.checks import view_checks, wall_checks
from regcore_cine.analysis.counting import frame_labels
from regcore_cine.analysis.criteria import Withholding
from regcore_cine.analysis.curves import curves_of, measured_directions
from regcore_cine.analysis.decisions import Decisions
from regcore_cine.analysis.deformation import Deformation, wall_strain
from regcore_cine.analysis.doubts import doubts_of
from regcore_cine.analysis.editing import OUTLINE, change_of
from regcore_cine.analysis.handing_back import as_stored, true_edits
from regcore_cine.analysis.intervals import intervals_of, is_predicted
from regcore_cine.analysis.methods import methods_of
from regcore_cine.analysis.sections import TITLES, Report
from regcore_cine.analysis.unlabelled import unlabelled_findings
from regcore_cine.corrections import drawn_throughout
from regcore_cine.end_diastole import beats_of
from regcore_cine.views.layout import Layout, layout_of
from regcore_heart.ordering import Ordering
from regcore_heart.wall import Level, SliceView, Wall, segments_of, wall_of
from regcore_standard.viewer import Change, Edit

_HEADLINE = (
    *(f"peak_{name}_engineering_strain_percent" for name in ("circumferential", "radial", "longitudinal")),
    *(summary.STACK_WARNING, "mapse_mm", "ejection_fraction_percent", "fractional_area_change_percent"),
    *("end_diastolic_volume_ml", "end_systolic_volume_ml", "stroke_volume_ml", "mass_g"),
    *("end_diastolic_volume_ml_m2", "mass_g_m2"),
    *("right_ventricle_ejection_fraction_percent", "peak_twist_deg", "end_systolic_frame"),
)
_ALIKE_IN_COHORT = {
    "mirror_image": "Scans that were converted alike are all mirror images or none is, and a wrong guess swaps the "
    "segments and turns the twist over. Look at its report, which says how to set it."
}


@component
class Strain(Decisions):
    """Strain from end-diastole in the left ventricle's wall: in a stack, one short-axis slice or a long-axis slice."""

    view: SliceView = option(default="auto", help="What one slice shows. By default the wall's shape tells.")
    level: Level = option(default="mid", help="The third that one short-axis slice lies in, to number its segments.")
    accept: tuple[str, ...] = option(default=(), help="Flagged checks of the scan that are to withhold no measure.")

    def problems(self) -> list[str]:
        known = ", ".join(soundness.CRITERIA)
        unknown = [f"accept: {name!r} is none of {known}" for name in self.accept if name not in soundness.CRITERIA]
        return [*super().problems(), *unknown]

    def check(self, series: Series) -> None:
        if np.ptp(series.facts.get("bvalue", 0)) > 0:
            raise InputError("these frames have b-values, so they are diffusion images and no cine; use `dtcmr`")
        if wall := measured_wall(self, series):
            segments_of(series, wall)

    def edits_in(self, before: Series, after: Series) -> Series:
        if before.segmentation is None or not drawn_throughout(after):
            return after
        if (wall := measured_wall(self, prepared := self.prepare(before))) is None:
            return after
        published = as_stored(frame_labels(prepared, wall).image(), before)
        return true_edits(before, after, published, beats_of(prepared)[0])

    def change_for(self, edit: Edit, study: Study) -> Change | None:
        series, main = study[edit.series], edit.series == study.main
        options = self if main else Strain(view=self.view, level=self.level)  # decisions are the main series'
        wall = measured_wall(options, options.prepare(series)) if edit.tool == OUTLINE else None
        return change_of(options, edit, series, wall, main)

    def analyse(self, registration: Registration, context: Context) -> Findings:
        return self.analyse_study(study := Study.of(registration.series), {study.main: registration}, context)

    def analyse_study(self, study: Study, registrations: Mapping[str, Registration], context: Context) -> Findings:
        """One result: the main series' measures, with what its long-axis views add."""
        series = self.prepare(study.main_series)
        layout = layout_of(study.with_series({study.main: series}))
        for note in (*Ordering.of(study.main_series).notes, *layout.notes):
            context.note(note)
        found = _findings(self, study.main, series, registrations, layout, context)
        for name, own in layout.apart.items():
            found = _beside(found, _findings(self, name, own, registrations, Layout(), context).of_series(name))
        return found


def _findings(
    options: Strain,
    name: str,
    series: Series,
    registrations: Mapping[str, Registration],
    layout: Layout,
    context: Context,
) -> Findings:
    """`series` is the named one as it is measured, and its registration has it as it was read."""
    registration = registrations[name]
    if (wall := measured_wall(options, series)) is None:
        context.note(
            "The frames are tracked, but strain needs labels. --labels FILE guides the tracking too; "
            "regcore analyze DIR --labels FILE measures this result as it is."
        )
        return unlabelled_findings(name, registration)
    views = long_axes.measured_views(layout, registrations)
    ring = long_axes.valve_of(views, series)
    if (valve := ring if views and long_axes.ends_at_valve(series) else None) is not None:
        context.note("The left ventricle's volumes end at the mitral ring, as the long-axis views show it.")
    deformation = wall_strain(series, registration.transform, wall, valve)
    ordering = Ordering.of(registration.series)
    withheld = Withholding(
        soundness.scan_verdicts(deformation, series, ring, bool(ordering.lags.any())), options.accept
    )
    guesses, doubts = doubts_of(withheld.in_beat(deformation), series)
    for note in (*wording.notes_on(deformation, series, options.level, bool(layout.views)), *doubts):
        context.note(note)
    curves, thickness = curves_of(deformation, series.times_s), summary.wall_thickness(deformation, series.grid)
    lengthwise = long_axes.longitudinal_curves(views, series, deformation)
    curves = withheld.curves({(curve.region, curve.direction): curve for curve in (*curves, *lengthwise)}.values())
    measures = summary.measures_of(deformation, curves) | guesses
    intervals = intervals_of(deformation, measures["regions"])
    if intervals:
        context.note("Each strain's 90% interval is calibrated on simulated motion, and not on real hearts.")
    measures = summary.with_intervals(measures, intervals)
    measures |= summary.indexed(measures, series)
    regional = summary.regional_of(measured_directions(curves), measures["regions"], thickness)
    measures |= {"wall_thickness_mm": thickness.get("global", np.nan), "wall_thickness_by_region_mm": thickness}
    tables = summary.tables_of(deformation, curves, measures["regions"], series.times_s)
    if views:
        context.note(f"Long-axis views, by their planes: {', '.join(f'{v.name} is {v.view.kind}' for v in views)}.")
        tables["breath_holds"] = long_axes.shift_table(layout, name)
        measures |= long_axes.view_measures(views, lengthwise, deformation)
        measures["largest_breath_hold_shift_mm"] = max(tables["breath_holds"]["shift_mm"])
    unsteady, pooled = _unsteady(measures, deformation), summary.cycle_curves_of(deformation, curves)
    headline = [name for name in _HEADLINE if name in measures and name not in unsteady]
    measures, maps = withheld.of(measures), summary.maps_of(deformation, wall, registration.transform)
    given_views: dict[str, Series] = {v.view.kind: registrations[v.name].series for v in views}
    report = Report(name, series, withheld.in_beat(deformation), views)
    return Findings(
        measures=measures,
        headline=headline,
        titles=TITLES,
        checks=[
            *withheld.checks,
            *wall_checks(deformation, series),
            *(check for v in views for check in view_checks(v.region, v.deformation)),
        ],
        tables={title: withheld.of(columns) for title, columns in tables.items()},
        maps=withheld.of(maps) | {"labels": as_stored(maps["labels"], registration.series)},
        series_maps={
            v.name: withheld.of(summary.maps_of(v.deformation, wall_of(v.view.series, "long-axis"), v.transform))
            for v in views
        },
        sections=report.sections(curves, measures, layout.shifts),
        regional=withheld.of(regional),
        curves={} if withheld.spoils("time_to_peak") else withheld.of(pooled),
        meanings={name: wording.MEANINGS[name] for name in (*measures, *regional, *pooled) if name in wording.MEANINGS},
        no_statistics=unsteady,
        alike_in_cohort={name: advice for name, advice in _ALIKE_IN_COHORT.items() if name in measures},
        methods=methods_of(deformation, series, ordering, given_views, valve is not None, measures),
        thumbnail=report.thumbnail(),
    )


def _unsteady(measures: Mapping[str, Any], deformation: Deformation) -> list[str]:
    """The free wall's strain moves by 10 points with the fit's settings, and only the network finds the wall's turn."""
    words = ["right_ventricle_free_wall", *([] if is_predicted(deformation) else ["twist", "torsion", "rotation"])]
    return [name for name in measures if any(word in name for word in words)]


def measured_wall(options: Strain, series: Series) -> Wall | None:
    """None without labels, or if a segmenter's are no ventricle. Only the user's can be bad input."""
    try:
        return wall_of(series, options.view, options.level) if series.labels else None
    except InputError:
        if series.labels and series.labels.automatic and options.view != "long-axis":
            return None
        raise


def _beside(found: Findings, other: Findings) -> Findings:
    both = {name: (getattr(found, name), getattr(other, name)) for name in attrs.fields_dict(Findings)}
    joined: dict[str, Any] = {name: {**a, **b} for name, (a, b) in both.items() if isinstance(a, Mapping)}
    joined |= {name: [*a, *b] for name, (a, b) in both.items() if isinstance(a, list | tuple)}
    return attrs.evolve(found, **joined)
