"""Decode the pixels of arranged slices into frames."""

from collections import defaultdict
from collections.abc import Sequence

import numpy as np
from numpy.typing import NDArray
from scipy.ndimage import affine_transform

from regcore import InputError

from .decoding import decode
from .folder import Folder
from .images import File, Image
from .slices import ScanSlice, StackGeometry

Pixels = NDArray[np.float32]


def read_pixels(folder: Folder, slices: Sequence[ScanSlice], stack: StackGeometry) -> Pixels:
    """(F, X, Y, Z) rescaled values. Each file is opened once, and only the frames in use are decoded."""
    uses: dict[File, dict[int, list[tuple[int, int, Image]]]] = defaultdict(lambda: defaultdict(list))
    for z, one in enumerate(slices):
        for frame, image in enumerate(one.images):
            uses[image.file][image.frame].append((frame, z, image))
    gain_of = philips_gains([image for one in slices for image in one.images])
    width, height = stack.fov.shape
    frames = np.empty((len(slices[0].images), len(slices), height, width), dtype=np.float32)
    for file, stored_frames in uses.items():
        if (decoded := decode(file.path, list(stored_frames))) is None:
            raise InputError(
                f"the pixels of {folder.name(file)} (series {file.series}) cannot be decoded. "
                "The file is corrupt or its compression is not supported: export it again, uncompressed"
            )
        for stored, users in zip(decoded, stored_frames.values(), strict=True):
            for frame, z, image in users:
                (x, y), (across, down) = image.corner, image.fov.shape
                values = (stored[y : y + down, x : x + across] * image.slope + image.intercept) * gain_of.get(image, 1)
                frames[frame, z] = values if stack.fits(image) else _resampled(values, image, stack)
    return frames.transpose(0, 3, 2, 1)


def philips_gains(images: Sequence[Image]) -> dict[Image, float]:
    """Factors that make Philips' displayed values comparable; empty where they already are.

    The signal is the displayed value over (rescale slope × private scale slope). One common factor is
    put back, so that values stay as a viewer shows them whenever the scaling does not vary.
    """
    scales = np.array([abs(image.slope) * (image.philips_scale or 0.0) for image in images])
    if not (scales > 0).all() or np.ptp(scales) < 1e-6 * scales.max():
        return {}
    return dict(zip(images, np.median(scales) / scales, strict=True))


def _resampled(values: NDArray[np.floating], image: Image, stack: StackGeometry) -> Pixels:
    """A (rows, columns) image from a parallel plane with another field of view, on the stack's pixels."""
    to_pixels = np.linalg.pinv(image.fov.steps[::-1].T)
    matrix = to_pixels @ stack.fov.steps[::-1].T
    offset = to_pixels @ (stack.origin - image.origin)
    shape, lowest = stack.fov.shape[::-1], values.min()
    moved = affine_transform(values, matrix, offset, shape, mode="grid-constant", cval=lowest)
    return np.asarray(np.maximum(moved, lowest), dtype=np.float32)
