"""A viewer of a bright block that moves one voxel in each frame and two in each slice."""

import numpy as np

from regcore import Grid, Table
from regcore_standard.plotting import ColourScale
from regcore_standard.viewer import Bullseye, Chart, Curve, Map, Outlines, View, Viewer, mask_paths

FRAMES, SLICES = 5, 3
SCALE = ColourScale(0, 10, "height, mm", "viridis")
GRID = Grid((48, 40, SLICES), np.diag([-1.0, -1.5, 8, 1]))


def block(frame, index):
    """The first of its 8 × 6 voxels."""
    return np.array([12 + frame, 10 + 2 * index])


def masks():
    found = np.zeros((FRAMES, *GRID.shape), bool)
    for frame, index in np.ndindex(FRAMES, SLICES):
        x, y = block(frame, index)
        found[frame, x : x + 8, y : y + 6, index] = True
    return found


def view(grid=GRID, **changes):
    """The grid's slices may lie along any axis."""
    stored = np.moveaxis(masks(), 3, 1 + grid.slice_axis)
    paths = mask_paths({(frame, index): masks()[frame, ..., index] for frame, index in np.ndindex(FRAMES, SLICES)})
    box = [slice(4, 44), slice(2, 36)]
    box.insert(grid.slice_axis, slice(None))
    options = {
        "title": "Block",
        "series": "main",
        "images": {"frames": 100.0 * stored},
        "box": tuple(box),
        "key_frames": {0: "start", 3: "late"},
        "times": 10 * np.arange(FRAMES),
        "outlines": [Outlines("Edge", paths, "#ff0000", width_px=3)],
        "regions": {"1 top": {key: path for key, path in paths.items() if key[1] == 2}},
        "maps": [Map(np.where(stored[3], 7.5, np.nan), SCALE, frame=3)],
    }
    return View(grid=grid, **options | changes)


def viewer(text="2 low", **changes):
    values, times = {"all": 5.0, "1 top": 7.5, text: 2.5}, 10 * np.arange(FRAMES)
    disc = Bullseye(values=values, scale=SCALE, rings=[["1 top", text]], remarks={"1 top": "7 to 8"}, sides=[text])
    curves = [Curve(name, times, value * np.arange(FRAMES)) for name, value in values.items()]
    chart = Chart("Heights", curves, "time", text, timed=True, by_region=True)
    return Viewer([view(**changes)], {text: [disc, chart, Table({"region": [*values], "height": [*values.values()]})]})
