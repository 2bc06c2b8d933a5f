"""The few frames that the network has to see, because each of the others looks like a blend of two of them."""

from __future__ import annotations

import numpy as np

from regcore import Array

_TOLERANCE = 0.2  # of the frames' variance, which a blend may leave unexplained


class Blends:
    """Of (F, P) images."""

    def __init__(self, images: Array) -> None:
        centred = images.astype(float) - images.mean(axis=0)
        self._gram = centred @ centred.T

    def key_frames(self) -> Array:
        """As Douglas and Peucker (1973) do, the frame furthest from its blend is added until all are near."""
        keys = np.unique([0, len(self._gram) - 1])
        while (misses := self._fit(keys)[1]).max() > _TOLERANCE * self._gram.diagonal().mean():
            keys = np.union1d(keys, [misses.argmax()])
        return keys

    def weights(self, keys: Array) -> Array:
        """(F, K) of the two among K rising key frames that each frame lies between."""
        shares, after = self._fit(keys)[0][:, None], np.searchsorted(keys, range(len(self._gram)))
        return np.asarray(shares * np.eye(len(keys))[after] + (1 - shares) * np.eye(len(keys))[(after - 1).clip(0)])

    def _fit(self, keys: Array) -> tuple[Array, Array]:
        """(F,) how far each frame has come from the key frame before it to the next, and its squared miss."""
        gram, frames = self._gram, np.arange(len(self._gram))
        after = np.searchsorted(keys, frames)
        first, last = keys[(after - 1).clip(0)], keys[after]
        span = gram[last, last] - 2 * gram[first, last] + gram[first, first]
        along = gram[frames, last] - gram[frames, first] - gram[first, last] + gram[first, first]
        shares = np.where(last == frames, 1, along / span.clip(1e-30)).clip(0, 1)
        misses = gram.diagonal() - 2 * gram[frames, first] + gram[first, first] - 2 * shares * along + shares**2 * span
        return shares, misses * (last != frames)
