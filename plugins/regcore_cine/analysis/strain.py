"""The `strain` analysis's options."""

from __future__ import annotations

from collections.abc import Mapping
from typing import TYPE_CHECKING

import numpy as np

from regcore import InputError, Study, component, option
from regcore_heart.wall import Level, SliceView, segments_of

if TYPE_CHECKING:
    from regcore import Context, Findings, Registration, Series


@component
class Strain:
    """Strain from end-diastole in the left ventricle's wall: in a stack, one short-axis slice or a long-axis slice."""

    view: SliceView = option(default="auto", help="What one slice shows. By default the wall's shape tells.")
    level: Level = option(default="mid", help="The third that one short-axis slice lies in, to number its segments.")

    def check(self, series: Series) -> None:
        from regcore_cine.analysis.measuring import measured_wall

        if np.ptp(series.facts.get("bvalue", 0)) > 0:
            raise InputError("these frames have b-values, so they are diffusion images and no cine; use `dtcmr`")
        if wall := measured_wall(self, series):
            segments_of(series, wall)

    def analyse(self, registration: Registration, context: Context) -> Findings:
        return self.analyse_study(study := Study.of(registration.series), {study.main: registration}, context)

    def analyse_study(self, study: Study, registrations: Mapping[str, Registration], context: Context) -> Findings:
        from regcore_cine.analysis.measuring import analyse_study

        return analyse_study(self, study, registrations, context)
