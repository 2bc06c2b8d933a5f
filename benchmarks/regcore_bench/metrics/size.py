"""How large a case is, to set its costs against."""

from regcore import component
from regcore_bench.protocols import Outcome, Scores


@component
class Size:
    """Frames, and millions of voxels in all of them.

    The scores are `frames` and `megavoxels`.
    """

    def score(self, outcome: Outcome) -> Scores:
        frames = outcome.case.series.frames
        return {"frames": len(frames), "megavoxels": sum(frame.size for frame in frames) / 1e6}
