import numpy as np

from regcore import component, option
from regcore_bench import Outcome, Scores


@component
class LargestMove:
    """The longest displacement in the scored frame. It needs no truth, so it suits every data set."""

    stride: int = option(default=2, at_least=1, help="Look at every so-manyth voxel along each axis.")

    def score(self, outcome: Outcome) -> Scores:
        every = slice(None, None, self.stride)
        points = outcome.case.series.grid.points()[every, every, every].reshape(-1, 3)
        (moved,) = outcome.move(points, [outcome.case.scored_frame])
        return {"largest_move_mm": float(np.linalg.norm(moved - points, axis=-1).max())}
