"""The `cine-tracker` solver: what is fitted, in which order, for a series and for a study."""

from __future__ import annotations

from collections.abc import Mapping

import attrs
import numpy as np
import torch
from torch import Tensor

from regcore import Array, Context, Initialises, InputError, Series, Study, Transform, component
from regcore_cine import methods
from regcore_cine.end_diastole import carried_to_end_diastole, from_end_diastole
from regcore_cine.network.field import WindowsField
from regcore_cine.tracking.breath_holds import BreathHoldField
from regcore_cine.tracking.fitting import Fit, Guess
from regcore_cine.tracking.modes import ModeField, MotionModes
from regcore_cine.tracking.rebased import as_tracked, with_reference
from regcore_cine.tracking.view_tracks import ViewTracks
from regcore_cine.views.layout import layout_of
from regcore_cine.views.phases import in_phase, nearest_frame
from regcore_cine.views.shifts import aligned, whole_pixels
from regcore_standard.regularizers.incompressibility import Incompressibility
from regcore_standard.solvers.optimiser import lacking_velocity

_CLOSEST_KNOTS_MM = 2.0  # closer ones would outnumber the sample points


@component
class CineTracker(Fit):
    """Fits one smooth motion to the whole beat, from end-diastole. It draws nothing at random.

    After a `motion-unet` stage it starts from that prediction, keeps the wall near it, and takes its place.
    The loss and the bending are integrals over the wall's volume. Lengths are an adult heart's, and scale with the wall.
    """

    def problems(self) -> list[str]:
        found = lacking_velocity(self.model, self.regularizers)
        if self.incompressibility and not any(
            isinstance(term, Incompressibility) for term in self.regularizers.values()
        ):
            found.append("incompressibility would have no effect, as that regularizer has been removed")
        if not isinstance(self.model, MotionModes):
            if self.bending_across_mm2 != Fit().bending_across_mm2:
                found.append("bending_across_mm2 would have no effect: other models bend alike in all directions")
        elif min(self.model.spacing_mm, self.model.across_mm) < _CLOSEST_KNOTS_MM:
            found.append(f"control points need {_CLOSEST_KNOTS_MM:g} mm between them, as lengths are an adult heart's")
        if isinstance(self.model, Initialises):
            found.append("this model predicts its parameters from the images; give it to an `optimiser` stage")
        return found

    def check(self, series: Series) -> None:
        if not series.shares_grid:
            raise InputError("a cine's frames must share one grid, and these differ; for two images, try `pair`")
        if series.grid.ndim < 2:
            raise InputError(f"a cine needs a slice or a stack, not frames of shape {series.grid.shape}")

    def solve(self, series: Series, earlier: Transform | None, context: Context) -> Transform:
        return self.solve_study(study := Study.of(series), {study.main: earlier} if earlier else {}, context)[
            study.main
        ]

    def solve_study(self, study: Study, earlier: Mapping[str, Transform], context: Context) -> dict[str, Transform]:
        """Track each long-axis view, and then fit one motion to the stack and to those tracks."""
        stack, layout = study.main_series, layout_of(study)
        for note in layout.notes:
            context.note(note)
        quiet = attrs.evolve(context, losses={})  # the loss curve is the stack's
        alone = {name: view.series for name, view in layout.views.items()} | dict(layout.apart)
        found = {name: self._track(series, earlier.get(name), quiet) for name, series in alone.items()}
        prediction = _prediction(earlier.get(study.main))
        joint = isinstance(self.model, MotionModes) and stack.grid.ndim == 3 and (prediction or not earlier)
        context.method(methods.of_tracker(self, stack, prediction, layout.views, bool(joint)))
        if not joint or not (layout.views or (prediction and not prediction.model.empty)):
            found = {name: with_reference(own, study[name].reference) for name, own in found.items()}
            return found | {study.main: self._track(stack, earlier.get(study.main), context)}

        resting = from_end_diastole(stack)
        steps = whole_pixels(stack, layout.shifts if layout.views else prediction.slice_shifts(stack.grid))
        shifts = steps @ stack.grid.affine[:3, :3].T
        tracks = ViewTracks.of(resting, layout.views, found, context.device) if layout.views else None
        guess = _guess(prediction, stack, shifts)
        motion = self.fit(aligned(resting, steps), context, None, guess, tracks)
        assert isinstance(motion, ModeField)
        seen = {study.main: (stack, shifts)} | {
            name: (view.series, view.shift[None]) for name, view in layout.views.items()
        }
        for name, (series, shift) in seen.items():
            basis = (
                motion.courses
                if series is stack
                else motion.courses.new_tensor(in_phase(series, stack)) @ motion.courses
            )
            field = BreathHoldField.seen_in(
                series.grid, shift, motion, basis, nearest_frame(stack, resting.reference, series), guess is not None
            )
            found[name] = with_reference(field, study[name].reference)
            found[name].holds_earlier = True
        return found

    def _track(self, series: Series, earlier: Transform | None, context: Context) -> Transform:
        """One series by itself."""
        prediction = _prediction(earlier)
        if earlier is not None and prediction is None:
            return self.fit(series, context, earlier)
        resting = from_end_diastole(series)
        motion = self.fit(resting, context, None, _guess(prediction, series, None))
        # A wall that is followed out of systole slips instead of lengthening. The first round's labels at end-diastole
        # therefore fall short of the valve, and the second's reach it.
        for _ in range(2):
            if (full := carried_to_end_diastole(series, with_reference(motion, series.reference))) is None:
                break
            motion = self.fit(full, context)
        motion = with_reference(motion, series.reference)
        motion.holds_earlier = True
        return motion


def _prediction(earlier: Transform | None) -> WindowsField | None:
    return tracked if earlier is not None and isinstance(tracked := as_tracked(earlier), WindowsField) else None


def _guess(prediction: WindowsField | None, series: Series, shifts: Array | None) -> Guess | None:
    """For the series with each slice moved by its (Z, 3) shift."""
    if prediction is None or prediction.model.empty:
        return None

    def displacements(points: Tensor) -> Tensor:
        if shifts is not None:
            slices = series.grid.to_index(points.cpu().numpy())[:, series.grid.slice_axis]
            points = points - points.new_tensor(
                np.stack([np.interp(slices, np.arange(len(shifts)), axis) for axis in shifts.T], axis=1)
            )
        return prediction(points, torch.arange(len(series), device=points.device)) - points

    return displacements
