"""Agreement with the labels of end-systole."""

from __future__ import annotations

import numpy as np
from scipy.ndimage import binary_erosion, generate_binary_structure
from scipy.spatial import KDTree

from regcore import Array, Grid, InputError, component, read_image
from regcore_bench.protocols import Outcome, Scores


@component
class Overlap:
    """Each reference voxel takes the nearest true label where it lands, and that is compared with its own."""

    def score(self, outcome: Outcome) -> Scores:
        case = outcome.case
        if "labels" not in case.truth or case.series.labels is None:
            return {}
        if case.end_systole is None and len(case.series) > 2:
            raise InputError("the case has labels of end-systole, so its case.json needs end_systole_frame")
        grid, labels, drawn = case.series.grid, case.series.labels, read_image(case.truth["labels"])
        landed = drawn.grid.to_index(outcome.move_grid(case.scored_frame))
        nearest = np.rint(landed).astype(int).clip(0, np.array(drawn.grid.shape) - 1)
        true = np.rint(drawn.frames[0])
        carried = true[tuple(np.moveaxis(nearest, -1, 0))]
        scores = {}
        for name in ("wall", "cavity"):
            if name in labels.names and (true == labels.names[name]).any():
                own, other = labels.values == labels.names[name], carried == labels.names[name]
                scores[f"dice_{name}"] = 2 * (own & other).sum() / (own.sum() + other.sum())
                distances = surface_distances(own, other, grid)
                scores[f"surface_{name}_mm"] = distances.mean()
                scores[f"hausdorff95_{name}_mm"] = np.percentile(distances, 95)
        return scores


def surface_distances(first: Array, second: Array, grid: Grid) -> Array:
    """From each contour voxel of either mask to the other's nearest, in mm. Contours are taken slice by slice."""
    in_plane = np.expand_dims(generate_binary_structure(2, 1), grid.slice_axis)
    one, other = (grid.to_world(np.argwhere(mask & ~binary_erosion(mask, in_plane))) for mask in (first, second))
    if not len(one) or not len(other):
        return np.array([np.nan])
    return np.concatenate([KDTree(other).query(one)[0], KDTree(one).query(other)[0]])
