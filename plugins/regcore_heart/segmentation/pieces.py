"""From probabilities to one piece of each structure."""

from __future__ import annotations

import numpy as np
from scipy import ndimage
from torch import Tensor

from regcore import Array
from regcore_heart.structures import CAVITY, RIGHT_VENTRICLE, WALL


def labels_of(probabilities: Tensor) -> Array:
    """(Z, X, Y) uint8 from (4, Z, X, Y): the likeliest class, less every stray piece."""
    labels = probabilities.max(dim=0).indices.byte().numpy()
    left = _largest(labels >= WALL)
    right = _largest((labels == RIGHT_VENTRICLE) & _largest(left | (labels == RIGHT_VENTRICLE)))
    cavity = _largest(left & (labels == CAVITY))
    wall = _largest(left & ~cavity)
    return np.select([cavity, wall, right], [CAVITY, WALL, RIGHT_VENTRICLE]).astype(np.uint8)


def _largest(mask: Array) -> Array:
    pieces, count = ndimage.label(mask, np.ones((3, 3, 3)))
    return mask if count < 2 else np.asarray(pieces == 1 + np.bincount(pieces[mask])[1:].argmax())
