"""Decode the pixels of arranged slices into frames."""

from collections import defaultdict
from collections.abc import Sequence

import numpy as np
from numpy.typing import NDArray

from regcore import Array, InputError

from .folder import Folder
from .plane import File, Plane
from .slices import Placement, Slice

Pixels = NDArray[np.float32]


def read_pixels(folder: Folder, slices: Sequence[Slice], placement: Placement) -> Pixels:
    """(F, X, Y, Z) rescaled values. Each file is opened once, and only the frames in use are decoded."""
    uses: dict[File, dict[int, list[tuple[int, int, Plane]]]] = defaultdict(lambda: defaultdict(list))
    for z, one in enumerate(slices):
        for frame, plane in enumerate(one.planes):
            uses[plane.file][plane.frame].append((frame, z, plane))
    gain_of = philips_gains([plane for one in slices for plane in one.planes])
    width, height = placement.lattice.shape
    frames = np.empty((len(slices[0].planes), len(slices), height, width), dtype=np.float32)
    for file, stored_frames in uses.items():
        for stored, users in zip(_decoded(folder, file, list(stored_frames)), stored_frames.values(), strict=True):
            for frame, z, plane in users:
                (x, y), (across, down) = plane.corner, plane.lattice.shape
                values = (stored[y : y + down, x : x + across] * plane.slope + plane.intercept) * gain_of.get(plane, 1)
                frames[frame, z] = values if placement.fits(plane) else _resampled(values, plane, placement)
    return frames.transpose(0, 3, 2, 1)


def philips_gains(planes: Sequence[Plane]) -> dict[Plane, float]:
    """Factors that make Philips' displayed values comparable; empty where they already are.

    The signal is the displayed value over (rescale slope × private scale slope). One common factor is
    put back, so that values stay as a viewer shows them whenever the scaling does not vary.
    """
    scales = np.array([plane.slope * (plane.philips_scale or 0.0) for plane in planes])
    if not (scales > 0).all() or np.ptp(scales) < 1e-6 * scales.max():
        return {}
    return dict(zip(planes, np.median(scales) / scales, strict=True))


def _decoded(folder: Folder, file: File, frames: list[int]) -> list[Array]:
    from .decoding import UndecodableError, decode

    try:
        return decode(file.path, frames)
    except UndecodableError as error:
        raise InputError(
            f"the pixels of {folder.name(file)} (series {file.series}; {error}) cannot be decoded. "
            "The file is corrupt or its compression is not supported: export it again, uncompressed"
        ) from error


def _resampled(values: NDArray[np.floating], plane: Plane, placement: Placement) -> Pixels:
    """A (rows, columns) image from a parallel plane with another field of view, on the stack's pixels."""
    from scipy.ndimage import affine_transform

    to_pixels = np.linalg.pinv(plane.lattice.steps[::-1].T)
    matrix = to_pixels @ placement.lattice.steps[::-1].T
    offset = to_pixels @ (placement.origin - plane.origin)
    shape, lowest = placement.lattice.shape[::-1], values.min()
    moved = affine_transform(values, matrix, offset, shape, mode="grid-constant", cval=lowest)
    return np.asarray(np.maximum(moved, lowest), dtype=np.float32)
