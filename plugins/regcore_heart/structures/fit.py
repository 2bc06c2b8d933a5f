"""How well the user's labels lie on the images: which frame they were drawn on, and whether they are out of place.

A fit is the product of a template, made of the labels, with features of a frame. Where a segmenter knows the images,
both are the wall. Else they are edges: those of a picture in which blood is bright and muscle dark, against the
frame's normalised gradient field (Haber and Modersitzki, 2006), with either sign.
"""

from __future__ import annotations

from collections.abc import Iterator
from itertools import product

import numpy as np
import torch

from regcore import Array, Series
from regcore_heart.size import heart_scale
from regcore_standard.numerics.boxes import bounding_box
from regcore_standard.numerics.overlap import dice
from regcore_standard.numerics.separable import blurred

_EDGE_MM, _LEAST_SHIFT_MM, _MOST_SHIFT_MM = 1.2, 3.0, 9.0  # in an adult
_SHIFTS_EACH_WAY = 6
_BRIGHTNESS = {"wall": -1, "cavity": 1}
# Shares of a better fit. On ACDC's training patients, labels drawn at end-diastole keep 0.99 or more.
_OTHER_FRAME = {"wall": 0.85, "edges": 0.8}
_OUT_OF_PLACE = {"wall": 0.92, "edges": 0.85}
_LEAST_FIT = {"wall": 0.5, "edges": 0.05}


class LabelFit:
    """Of a series with a named wall. Arrays here are (C, S, X, Y), with the slices first."""

    def __init__(self, series: Series) -> None:
        grid, wall = series.grid, series.mask("wall")
        assert wall is not None
        self.series, self.found = series, series.segmentation
        self.kind = "wall" if self.found else "edges"
        self.pixel_mm = np.delete(grid.spacing, grid.slice_axis) / heart_scale(wall, grid)  # as if in an adult
        self.box = (slice(None), *bounding_box(self._by_slice(wall), (0, *(4 * _EDGE_MM / self.pixel_mm + 1))))
        if self.found:
            self.template = self._by_slice(wall)[None][self.box].astype(np.float32)
        else:
            masks = {name: mask for name in _BRIGHTNESS if (mask := series.mask(name)) is not None}
            picture = np.sum([np.int8(_BRIGHTNESS[name]) * mask for name, mask in masks.items()], axis=0, dtype=np.int8)
            self.template = self._gradient(self._by_slice(np.asarray(picture))[self.box[1:]])
        self.size = np.linalg.norm(self.template, axis=0).sum() + 1e-12
        self.labelled = self.template.any(axis=(0, 2, 3))

    def frame(self) -> int:
        """The frame that the labels were drawn on: the reference, unless they lie clearly better on another."""
        fits = np.array([self._fit(self._image(frame)[self.box[1:]]) for frame in range(len(self.series))])
        best, reference = int(fits.argmax()), self.series.reference
        return best if fits[reference] < _OTHER_FRAME[self.kind] * fits[best] and not self.slip(best)[0] else reference

    def slip(self, frame: int) -> tuple[str, float, float]:
        """What is wrong with the labels in a frame, or nothing; their fit from 0 to 1; and the fit with it undone."""
        (_, given), *others = ((slip, self._fit(moved)) for slip, moved in self._slips(self._image(frame)))
        slip, best = max(others, key=lambda other: other[1])
        if given < _OUT_OF_PLACE[self.kind] * best and best >= _LEAST_FIT[self.kind]:
            return slip, given, best
        return "off the wall" if given < _LEAST_FIT[self.kind] else "", given, given

    def _slips(self, image: Array) -> Iterator[tuple[str, Array]]:
        """The image within the labels' box, moved as each slip would have moved the labels."""
        box = self.box[1:]

        def shifted(*steps: int) -> Array:
            kept = [np.arange(part.start, part.stop) + step for part, step in zip(box, steps, strict=True)]
            return np.asarray(image[np.ix_(*map(np.clip, kept, [0] * 3, np.subtract(image.shape, 1)))])

        yield "as given", image[box]
        for axes in ((1,), (2,), (1, 2)):
            yield "flipped within the slices", np.flip(image, axes)[box]
        if len(image) > 1:
            yield "in the reverse order of slices", image[::-1][box]
            for step in (-1, 1):
                yield "a slice off", shifted(step, 0, 0)
        reach = np.linspace(-_MOST_SHIFT_MM, _MOST_SHIFT_MM, 2 * _SHIFTS_EACH_WAY + 1)
        for steps in product(*(np.unique(np.rint(reach / size)).astype(int) for size in self.pixel_mm)):
            if _LEAST_SHIFT_MM <= np.hypot(*(steps * self.pixel_mm)) <= _MOST_SHIFT_MM:
                yield "shifted within the slices", shifted(0, *steps)

    def _fit(self, image: Array) -> float:
        features = self._features(image)
        if self.found:
            return dice(self.template[:, self.labelled], features[:, self.labelled])
        return float(abs(np.vdot(self.template, features)) / self.size)

    def _features(self, image: Array) -> Array:
        if self.found:
            return np.asarray(image == self.found.names["wall"], np.float32)[None]
        gradient = self._gradient(image)
        squares = np.square(gradient).sum(axis=0)
        return np.asarray(gradient / np.sqrt(squares + squares.mean() + 1e-30))

    def _gradient(self, image: Array) -> Array:
        smooth = blurred(torch.from_numpy(image.astype(np.float32)), (_EDGE_MM / self.pixel_mm).tolist()).numpy()
        return np.stack(np.gradient(smooth, *self.pixel_mm.tolist(), axis=(1, 2)))

    def _image(self, frame: int) -> Array:
        return self._by_slice(self.found.values[frame] if self.found else self.series.frames[frame])

    def _by_slice(self, image: Array) -> Array:
        return np.moveaxis(image, self.series.grid.slice_axis, 0)
