"""Registering a stack one slice at a time, as when each slice has its own breath-hold."""

from __future__ import annotations

from regcore import (
    Context,
    Domain,
    InputError,
    Series,
    Slicewise,
    Solver,
    Transform,
    component,
    compose,
    in_words,
    option,
    warped,
)
from regcore_standard.models.translation import Translation


@component
class PerSlice:
    """Nothing moves from one slice to another. On a single slice, the stages simply run."""

    stages: dict[str, Solver] = option(factory=dict, help="Run in order on each slice, and composed.")

    @property
    def in_words(self) -> str:
        return ", and then by ".join(map(in_words, self.stages.values())) + ", in each slice by itself"

    def problems(self) -> list[str]:
        return [] if self.stages else ["there are no stages to run on each slice; add a table under `stages`"]

    def check(self, series: Series) -> None:
        if series.grid.ndim == 3 and not series.shares_grid:
            raise InputError("registering slice by slice needs every frame on one grid, and these differ")

    def solve(self, series: Series, earlier: Transform | None, context: Context) -> Transform:
        grid = series.grid
        if grid.ndim < 3:
            return self._run_stages(series, earlier, context)
        series = warped(series, earlier)
        transforms: list[Transform] = []
        for index in context.steps(grid.shape[grid.slice_axis], "slices"):
            one = series.crop(grid.slice_box(index))
            if one.frames[one.reference].min() == one.frames[one.reference].max():
                context.note(f"Slice {index} is blank in the reference frame, so it was left in place.")
                transforms.append(Translation().build(Domain.of(one)))
            else:
                transforms.append(self._run_stages(one, None, context))
        return Slicewise(grid, transforms)

    def _run_stages(self, series: Series, earlier: Transform | None, context: Context) -> Transform:
        own = None
        for solver in self.stages.values():
            found = solver.solve(series, earlier if own is None else compose(own, earlier), context)
            own = compose(found.to(context.device).requires_grad_(False).eval(), own)
        assert own is not None
        return own
