"""The `cine-views` arranger."""

from __future__ import annotations

import attrs
import numpy as np

from regcore import InputError, Series, Study, component
from regcore_standard.numerics.copies import has_noise

_MOST_VIEW_SLICES = 4
_PARALLEL = 0.9  # cosine


@component
class CineViews:
    """Takes the short-axis stack as the main series, and each slice of a scan that crosses it as a possible view.

    Which view that is shows only once the ventricle is found, so the solver and the analysis decide it.
    """

    def arrange(self, study: Study) -> Study:
        main = study.main
        if _slices(study[main]) <= _MOST_VIEW_SLICES:
            main = max([main, *study], key=lambda name: _slices(study[name]))
        _require_own_slices(study[main])
        found, notes = dict[str, Series](), []
        for name, series in study.items():
            crosses = abs(series.grid.normal @ study[main].grid.normal) < _PARALLEL
            if name != main and np.ptp(series.frames[0]) == 0:
                notes.append(f"{name} is left out: its first frame is blank.")
            elif crosses and series.shares_grid and 1 < _slices(series) <= _MOST_VIEW_SLICES:
                found |= {f"{name}-{at + 1}": series.crop(series.grid.slice_box(at)) for at in range(_slices(series))}
            else:
                found[name] = series
        return attrs.evolve(study, series=found, main=main).with_notes(*notes)


def _require_own_slices(stack: Series) -> None:
    """A slice that stands twice would be counted twice. Where most do, the stack has only been upsampled."""
    slices = np.moveaxis(stack.frames[stack.reference], stack.grid.slice_axis, 0)
    seen: dict[bytes, int] = {}
    firsts = [seen.setdefault(image.tobytes(), index) for index, image in enumerate(slices)]
    copies = [index for index, first in enumerate(firsts) if first != index and has_noise(slices[index])]
    if 0 < len(copies) < len(slices) / 3:
        raise InputError(
            f"slices {firsts[copies[0]]} and {copies[0]} of the stack are the same image, so a slice is doubled or "
            "lost and the volumes would be wrong. Convert or export the stack again"
        )


def _slices(series: Series) -> int:
    return series.grid.shape[series.grid.slice_axis]
