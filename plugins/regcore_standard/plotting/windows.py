"""A rectangle in the world, as it is shown on a screen."""

from __future__ import annotations

import attrs
import numpy as np
from numpy.typing import ArrayLike

from regcore import Array, Grid


def _as_size(size: ArrayLike) -> Array:
    return np.broadcast_to(size, 2).astype(float)


@attrs.frozen(eq=False)
class Window:
    """A rectangle round a (3,) `centre` in RAS mm."""

    centre: Array
    axes: Array
    """(2, 3) unit vectors: the screen's rightward and downward directions."""
    size_mm: Array = attrs.field(converter=_as_size)
    """Width and height. One number makes a square."""

    @classmethod
    def of_slice(cls, grid: Grid) -> Window:
        """The whole of a one-slice grid as it is stored: the first voxel axis to the right, and the second down."""
        return cls(grid.centre, grid.basis, grid.extent)

    def points(self, count: int) -> Array:
        """(rows, columns, 3) centres of square pixels, with `count` along the longer side."""
        across, down = (
            ((np.arange(pixels) + 0.5) / pixels - 0.5)[:, None] * side
            for side, pixels in zip(
                self.size_mm, np.rint(self.size_mm / self.size_mm.max() * count).clip(1), strict=True
            )
        )
        return np.asarray(self.centre + across * self.axes[0] + down[:, None] * self.axes[1])

    def project(self, points: Array) -> Array:
        """(..., 2) positions of (..., 3) points, from 0 to 1 across and down the window."""
        return np.asarray((points - self.centre) @ self.axes.T / self.size_mm + 0.5)
