"""The network's prediction, as the fit reads it."""

from __future__ import annotations

import attrs
import numpy as np
import torch
from torch import Tensor

from regcore import Array, Series
from regcore_cine.network.field import WindowsField


@attrs.frozen(eq=False)
class Guess:
    """A prediction, for its series with each slice moved by one of the (Z, 3) `shifts`."""

    prediction: WindowsField
    series: Series
    shifts: Array | None

    @classmethod
    def of(cls, prediction: WindowsField | None, series: Series, shifts: Array | None = None) -> Guess | None:
        return None if prediction is None or prediction.model.empty else cls(prediction, series, shifts)

    def displacements(self, points: Tensor) -> Tensor:
        """(F, N, 3), of (N, 3) reference points."""
        if self.shifts is not None:
            grid = self.series.grid
            slices = grid.to_index(points.cpu().numpy())[:, grid.slice_axis]
            shifts = [np.interp(slices, np.arange(len(self.shifts)), axis) for axis in self.shifts.T]
            points = points - points.new_tensor(np.stack(shifts, axis=1))
        return self.prediction(points, torch.arange(len(self.series), device=points.device)) - points

    def covers(self, points: Tensor) -> Tensor:
        """(N,) whether each lies in a slice that the network saw. The last ring's motion would crush a solid apex."""
        return points.new_tensor(self.prediction.domain.grid.contains(points.cpu().numpy()))
