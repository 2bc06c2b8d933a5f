"""The segmentation as one more image to match: it shows where the walls are when the grey values do not."""

from __future__ import annotations

import numpy as np

from regcore import Box, Series

_SHADES = {"right_ventricle": 0.0, "wall": 0.7, "cavity": 1.0}
_BACKGROUND = 0.4  # neighbours differ, so one image holds every border


def segmentation_channel(series: Series, box: Box) -> Series | None:
    """In a box: each frame's labels, which are the user's or else the segmenter's. None if a frame has neither."""
    part, frames = series.crop(box), []
    for frame in range(len(series)):
        image, found = np.full(part.grid.shape, _BACKGROUND, np.float32), part.segmentation
        if part.mask("wall", frame) is None:
            return None
        for name, shade in _SHADES.items():
            if (mask := part.mask(name, frame)) is not None:
                image[mask] = shade
            elif found and name in found.names:  # a structure that the user has not drawn
                image[(found.values[frame] == found.names[name]) & (image == _BACKGROUND)] = shade
        frames.append(image)
    return Series.on_grid(frames, part.grid, reference=series.reference)
