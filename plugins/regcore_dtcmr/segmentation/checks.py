"""Whether a wall that was found can be trusted. It needs no network, so a stored result is judged as a new one is."""

from __future__ import annotations

import numpy as np
from scipy import ndimage

from regcore import Array, Check, Series

CERTAINTY = "wall_certainty"
"""The fact in which a segmenter says how sure it is of each slice's wall: (F, slices), from 0 to 1."""
SURE = 0.85
"""Most walls with a Dice under 0.75 lie below it, in simulations on the shapes of the training cases."""


def found_wall_checks(series: Series) -> list[Check]:
    """One check of a segmenter's labels, and none of the user's."""
    if series.labels is None or not series.labels.automatic or (wall := series.mask("wall")) is None:
        return []
    walls = np.moveaxis(wall, series.grid.slice_axis, 0)
    certainty = series.facts[CERTAINTY][0] if CERTAINTY in series.facts else np.ones(len(walls))
    doubts = [
        f"in slice {index} {doubt}" if len(walls) > 1 else doubt
        for index, one in enumerate(walls)
        if (doubt := _doubt(one, certainty[index]))
    ]
    if doubts:
        detail = f"{'; '.join(doubts)}. Look at the outline, and correct it with regcore review DIR"
    else:
        sure = f", with a certainty of {certainty.min():.2f} or more" if CERTAINTY in series.facts else ""
        detail = f"the wall that was found is a closed ring{sure}"
    return [Check("found_wall", not doubts, detail)]


def _doubt(wall: Array, certainty: float) -> str | None:
    if not wall.any():
        return "no wall was found"
    if certainty < SURE:
        return f"the segmenter is unsure of the wall ({certainty:.2f}, where {SURE} is wanted)"
    return None if (ndimage.binary_fill_holes(wall) & ~wall).any() else "the wall is not a closed ring"
