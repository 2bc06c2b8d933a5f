"""The `cine-tracker` solver: what is fitted, in which order, for a series and for a study."""

from __future__ import annotations

from collections.abc import Mapping

import attrs

from regcore import Array, Context, Field, Initialises, InputError, Series, Study, Transform, component
from regcore_cine import methods
from regcore_cine.end_diastole import carried_to_end_diastole, from_end_diastole
from regcore_cine.network.field import WindowsField
from regcore_cine.tracking.alignment import near_heart, shifts_off_axis
from regcore_cine.tracking.breath_holds import BreathHoldField
from regcore_cine.tracking.fitting import Fit
from regcore_cine.tracking.guess import Guess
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
    The loss and the bending are integrals over the wall. Lengths are an adult heart's, and scale with the wall.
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
        prediction = _prediction(earlier)
        if earlier is not None and prediction is None:
            return self.fit(series, context, earlier)
        motion = self._from_rest(from_end_diastole(series), prediction, context)
        # A wall that is followed out of systole slips instead of lengthening. The first round's labels at end-diastole
        # therefore fall short of the valve, and the second's reach it.
        for _ in range(2):
            if (full := carried_to_end_diastole(series, with_reference(motion, series.reference))) is None:
                break
            motion = self._from_rest(full, None, context)
        return _whole(motion, series)

    def solve_study(self, study: Study, earlier: Mapping[str, Transform], context: Context) -> dict[str, Transform]:
        """Track each long-axis view, and then fit one motion to the stack and to those tracks."""
        stack, layout = study.main_series, layout_of(study)
        for note in layout.notes:
            context.note(note)
        quiet = attrs.evolve(context, losses={})  # the loss curve is the stack's
        prediction = _prediction(earlier.get(study.main))
        composing = bool(earlier) and prediction is None
        context.method(methods.of_tracker(self, stack, prediction, layout.views, composing))
        alone = {name: view.series for name, view in layout.views.items()} | dict(layout.apart)
        if composing:  # the earlier stages start from each series' own reference
            alone = {
                name: own if own.reference == study[name].reference else study[name] for name, own in alone.items()
            }
        found = {name: self.solve(series, earlier.get(name), quiet) for name, series in alone.items()}
        if composing or not layout.views or not isinstance(self.model, MotionModes):
            found = found if composing else {name: _whole(own, study[name]) for name, own in found.items()}
            return found | {study.main: self.solve(stack, earlier.get(study.main), context)}

        resting = from_end_diastole(stack)
        tracks = ViewTracks.of(resting, layout.views, found, context.device)
        joint = self._aligned(resting, layout.shifts, prediction, context, tracks)
        for name, view in layout.views.items():
            basis = joint.motion.courses.new_tensor(in_phase(view.series, stack)) @ joint.motion.courses
            frame = nearest_frame(stack, resting.reference, view.series)
            found[name] = BreathHoldField.seen_in(view.series.grid, view.shift[None], joint.motion, basis, frame)
        return {name: _whole(own, study[name]) for name, own in (found | {study.main: joint}).items()}

    def _from_rest(self, resting: Series, prediction: WindowsField | None, context: Context) -> Field:
        if isinstance(self.model, MotionModes) and (shifts := shifts_off_axis(resting)) is not None:
            return self._aligned(resting, shifts, prediction, context)
        return self.fit(resting, context, guess=Guess.of(prediction, resting))

    def _aligned(
        self,
        stack: Series,
        shifts: Array,
        prediction: WindowsField | None,
        context: Context,
        tracks: ViewTracks | None = None,
    ) -> BreathHoldField:
        """The fit with the slices' (Z, 3) breath-hold shifts undone, to the nearest pixel."""
        steps = whole_pixels(stack, shifts)
        guess = Guess.of(prediction, stack, shifts := steps @ stack.grid.affine[:3, :3].T)
        motion = self.fit(aligned(near_heart(stack, self.margin_mm, steps), steps), context, guess=guess, tracks=tracks)
        assert isinstance(motion, ModeField)
        return BreathHoldField.seen_in(stack.grid, shifts, motion, motion.courses, stack.reference, guess is not None)


def _whole(motion: Transform, series: Series) -> Field:
    """For the series' own reference, and in place of the prediction."""
    field = with_reference(motion, series.reference)
    field.holds_earlier = True
    return field


def _prediction(earlier: Transform | None) -> WindowsField | None:
    return tracked if earlier is not None and isinstance(tracked := as_tracked(earlier), WindowsField) else None
