"""FramePairs of frames to learn from, split into a training and a validation set."""

from __future__ import annotations

from collections.abc import Sequence

import attrs
import numpy as np
import torch
from torch import Tensor
from torch.nn import functional

from regcore import InputError, Series
from regcore_dtcmr.texture.images import compress
from regcore_dtcmr.texture.planes import Planes
from regcore_standard.learning.loop import hold_out

CROP = 64
FEWEST_FRAMES = 3  # the reference, one to learn from and one to validate on
# Users may choose any reference, so some pairs have another frame as the fixed one.
OTHER_FIXED_SHARE = 0.15


@attrs.frozen(eq=False)
class _SliceFrames:
    images: Tensor
    reference: int
    moving: list[int]


@attrs.frozen(eq=False)
class FramePairs:
    """A source of random pairs of frames."""

    slices: list[_SliceFrames]

    def draw(self, count: int, rng: np.random.Generator) -> tuple[Tensor, Tensor]:
        """Fixed and moving crops (count, 1, CROP, CROP), compressed, turned and mirrored at random."""
        pairs = torch.stack([self._draw_one(rng) for _ in range(count)])
        return compress(pairs[:, :1]), compress(pairs[:, 1:])

    def _draw_one(self, rng: np.random.Generator) -> Tensor:
        source = self.slices[rng.integers(len(self.slices))]
        fixed, moving = rng.choice(source.moving, 2)
        pair = source.images[[fixed if rng.random() < OTHER_FIXED_SHARE else source.reference, moving], 0]
        rows, columns = (max(CROP - size, 0) for size in pair.shape[1:])
        pair = functional.pad(pair, (0, columns, 0, rows), mode="replicate")
        top, left = rng.integers(np.array(pair.shape[1:]) - CROP + 1)
        pair = pair[:, top : top + CROP, left : left + CROP].rot90(int(rng.integers(4)), (1, 2))
        return pair.flip(1) if rng.random() < 0.5 else pair


def split(cases: Sequence[Series], validation_share: float, seed: int) -> tuple[FramePairs, FramePairs]:
    """Training and validation pairs. Whole cases are held out, or frames if there is only one case."""
    if len(cases) == 1 and len(cases[0]) < FEWEST_FRAMES:
        raise InputError(f"a lone case needs at least {FEWEST_FRAMES} frames, so that one can be held out")
    if len(cases) == 1:
        parts = hold_out(_moving_frames(cases[0]), validation_share, seed)
        training, validation = (_slices(cases[0], frames) for frames in parts)
    else:
        training, validation = (
            [one for case in part for one in _slices(case, _moving_frames(case))]
            for part in hold_out(cases, validation_share, seed)
        )
    return FramePairs(training), FramePairs(validation)


def _moving_frames(case: Series) -> list[int]:
    return [frame for frame in range(len(case)) if frame != case.reference]


def _slices(case: Series, moving: list[int]) -> list[_SliceFrames]:
    return [_SliceFrames(images, case.reference, moving) for images in Planes(case.grid).images(case)]
