"""Labels from the Siemens study's contours, which another program drew, and distances to those contours."""

import csv
from collections import defaultdict

import numpy as np
from scipy.spatial import ConvexHull, KDTree
from skimage.measure import points_in_poly

from regcore_cine.analysis.tracked_lines import tracked_lines
from regcore_heart.wall.geometry import in_plane

SURFACES = (("LV_ENDOCARDIAL",), ("LV_EPICARDIAL", "RV_SEPTUM"))


def read_contours(path, frame, series_names):
    """For each series that has any, its RAS points by structure."""
    found = defaultdict(lambda: defaultdict(list))
    with path.open() as file:
        for row in csv.DictReader(file):
            if row["series"] in series_names and int(row["frame"]) == frame:
                point = (-float(row["l"]), -float(row["p"]), float(row["s"]))
                found[row["series"]][row["label"].removeprefix("SAX_").removeprefix("LAX_")].append(point)
    return list(found.values())


def joined(contours, names):
    return np.array([point for name in names for point in contours[name]])


def rasterise(slices, grid):
    """1 right ventricle, 2 wall and 3 cavity, filling polygons as a user's script would."""
    labels = np.zeros(grid.shape, np.int32)
    pixels = np.argwhere(np.ones(grid.shape[:2]))
    for contours in slices:
        inner, outer = (grid.to_index(joined(contours, names)) for names in SURFACES)
        plane = labels[..., round(inner[:, 2].mean())]
        polygons = {}
        if contours["RV_FREEWALL"]:
            right = grid.to_index(joined(contours, ("RV_FREEWALL", "RV_SEPTUM")))[:, :2]
            polygons[1] = right[ConvexHull(right).vertices]
        for value, points in ((2, outer), (3, inner)):
            polygons[value] = points[np.arctan2(*(points - inner.mean(axis=0))[:, :2].T).argsort(), :2]
        for value, polygon in polygons.items():
            plane[points_in_poly(pixels, polygon).reshape(plane.shape)] = value
    return labels


def distances_mm(slices, deformation, frame):
    """From the drawn contours to the tracked ones in each slice, and back: endocardium, then epicardium."""
    wall, distances = deformation.wall, ([], [])
    lines, grid = tracked_lines(deformation), deformation.series.grid
    for contours in slices:
        drawn = [joined(contours, names) for names in SURFACES]
        centre = drawn[0].mean(axis=0)
        index = round(grid.to_index(centre)[2])
        paths = (own[frame, index] for own in (lines.endocardium, lines.epicardium))
        tracked = [grid.to_world(np.insert(path, 2, index, axis=1)) for path in paths]
        for points, line, found in zip(drawn, tracked, distances, strict=True):
            ring = points[np.angle(in_plane(points - centre, wall.normal)).argsort()]
            found.extend(_distances_to(line, points))
            found.extend(_distances_to(np.vstack([ring, ring[:1]]), line[np.isfinite(line[:, 0])]))
    return [np.array(found) for found in distances]


def _distances_to(line, points):
    dense = np.linspace(line[:-1], line[1:], 20).reshape(-1, 3)
    return KDTree(dense[np.isfinite(dense[:, 0])]).query(points)[0]
