"""Agreement with the true labels of end-systole, or of every frame."""

from __future__ import annotations

from collections import defaultdict

import numpy as np
from scipy.ndimage import binary_erosion, generate_binary_structure, map_coordinates
from scipy.spatial import KDTree

from regcore import Array, Grid, InputError, component, read_image
from regcore_bench.protocols import Outcome, Scores
from regcore_heart.structures import STRUCTURES
from regcore_standard.numerics.overlap import dice


@component
class Overlap:
    """Each reference voxel takes the nearest true label where it lands, and that is compared with its own.

    This is done at end-systole, or in each labelled frame. `dice_wall`, `dice_cavity` and `dice_right_ventricle` are
    the overlaps. `surface_wall_mm` and `hausdorff95_wall_mm` are the mean and the 95th percentile of the 3D distances
    between the contours, both ways, and the other structures have the like.
    """

    def score(self, outcome: Outcome) -> Scores:
        case, labels = outcome.case, outcome.case.series.labels
        if "frame_labels" in case.truth:
            drawn = read_image(case.truth["frame_labels"])
            if len(drawn) != len(case.series) or not drawn.grid.matches(case.series.grid):
                raise InputError("truth/labels.nii.gz needs the images' grid, and a frame for each of theirs")
            own, names = np.rint(drawn.frames[case.reference]), STRUCTURES
            others = {frame: drawn.frames[frame] for frame in case.moving_frames}
        elif "labels" in case.truth and labels is not None:
            drawn, own = case.true_labels, labels.values
            names = {name: labels.names[name] for name in STRUCTURES if name in labels.names}
            others = {case.scored_frame: drawn.frames[0]}
        else:
            return {}
        by_frame: dict[str, list[float]] = defaultdict(list)
        for frame, true in others.items():
            landed = np.moveaxis(drawn.grid.to_index(outcome.move_grid(frame)), -1, 0)
            carried = map_coordinates(np.rint(true), landed, order=0, mode="nearest")
            for name, value in names.items():
                if (own == value).any() and (np.rint(true) == value).any():
                    distances = surface_distances(own == value, carried == value, case.series.grid)
                    by_frame[f"dice_{name}"].append(dice(own == value, carried == value))
                    by_frame[f"surface_{name}_mm"].append(distances.mean())
                    by_frame[f"hausdorff95_{name}_mm"].append(float(np.percentile(distances, 95)))
        return {score: np.mean(values) for score, values in by_frame.items()}


def surface_distances(first: Array, second: Array, grid: Grid) -> Array:
    """From each contour voxel of either mask to the other's nearest, in mm. Contours are taken slice by slice."""
    in_plane = np.expand_dims(generate_binary_structure(2, 1), grid.slice_axis)
    one, other = (grid.to_world(np.argwhere(mask & ~binary_erosion(mask, in_plane))) for mask in (first, second))
    if not len(one) or not len(other):
        return np.array([np.nan])
    return np.concatenate([KDTree(other).query(one)[0], KDTree(one).query(other)[0]])
