"""The segmentation as one more image to match: it shows where the walls are when the grey values do not."""

from __future__ import annotations

import numpy as np

from regcore import Array, Box, Series

SHADES = {"cavity": 1.0, "wall": 0.5, "right_ventricle": -0.5}
"""The background is 0. Neighbours differ, so one image holds every border."""
_SAME_CONVENTION = 0.8  # the wall's Dice, above which the user's labels are drawn as the segmenter would


def is_users(series: Series, frame: int) -> bool:
    """Whether the user's labels stand for a frame: they need others in their own convention to be matched to."""
    found, labels, wall = series.segmentation, series.labels, series.mask("wall", frame)
    if labels is None or labels.automatic or wall is None or frame not in (series.reference, *labels.other_frames):
        return False
    if len(labels.other_frames) == len(series) - 1:
        return True
    if found is None or "wall" not in found.names:
        return False
    other = found.values[frame] == found.names["wall"]
    return bool(2 * (wall & other).sum() > _SAME_CONVENTION * (wall.sum() + other.sum()))


def shape_series(series: Series, box: Box) -> Series | None:
    """In a box: the user's labels, or else the segmenter's probabilities. None if a frame has neither."""
    found, grid = series.segmentation, series.grid.crop(box)
    if found is None or "wall" not in found.names:
        if not is_users(series, series.reference):
            return None
        drawn = [_drawn(series, frame)[box].copy() for frame in range(len(series))]
        return Series.on_grid(drawn, grid, reference=series.reference)
    shades = np.array([SHADES.get(name, 0) for name in found.names], np.float32)
    frames = []
    for frame, values in enumerate(found.values):
        if is_users(series, frame):
            image = _drawn(series, frame)
        else:
            image = np.zeros(series.grid.shape, np.float32, order="F")
            if found.probabilities is None:
                image += np.tensordot(shades, [values == value for value in found.names.values()], 1)
            else:
                image[found.box] = np.tensordot(shades, found.probabilities[frame].astype(np.float32), 1)
        frames.append(image[box].copy("K"))
    return Series.on_grid(frames, grid, reference=series.reference)


def _drawn(series: Series, frame: int) -> Array:
    """Structures that the user has not drawn are the segmenter's."""
    found, image = series.segmentation, np.zeros(series.grid.shape, np.float32)
    for name, shade in reversed(SHADES.items()):
        if (mask := series.mask(name, frame)) is not None:
            image[mask] = shade
        elif found and name in found.names:
            image[(found.values[frame] == found.names[name]) & (image <= 0)] = shade
    return image
