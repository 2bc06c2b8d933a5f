"""Labelled slices to learn from, varied as scanners, patients and operators vary them."""

from __future__ import annotations

from collections.abc import Sequence

import attrs
import numpy as np
import torch
from torch import Tensor
from torch.nn.functional import avg_pool2d, grid_sample, interpolate

from regcore import Array, InputError, Series
from regcore_heart.segmentation.network import BRIGHT_PERCENTILE, PIXEL_MM
from regcore_heart.structures import STRUCTURES

_SIDE = 112  # pixels
_AROUND_HEART_MM = 80.0
_ELSEWHERE_SHARE = 0.1  # of the crops lie anywhere, so that stomach and vessels are learnt as background
_END_SLICE_WEIGHT = 1.6  # the base and the apex hold most errors, and decide the volumes
_NEIGHBOUR_STEPS = {1: 0.8, 2: 0.12, 0: 0.08}  # stacks as they are, with wide gaps, and lone slices


@attrs.frozen(eq=False)
class LabelledStack:
    """One labelled frame, with its slices first."""

    images: Tensor
    """(Z, X, Y), about 1 where bright."""
    classes: Tensor
    """(Z, X, Y), numbered as in `STRUCTURES`."""
    spacing: Array
    """(2,) mm within the slices."""
    heart: Array
    """Its centre, as (2,) indices within the slices."""


class TrainingCrops:
    """Random crops from every labelled frame of some cases. Those that are not `varied` are only turned and moved."""

    def __init__(self, cases: Sequence[Series], *, varied: bool) -> None:
        self._varied = varied
        stacks = labelled_stacks(cases)
        self._slices = [(stack, index) for stack in stacks for index in range(len(stack.images))]
        weights = np.concatenate([_slice_weights(stack) for stack in stacks])
        self._probabilities = weights / weights.sum()

    def draw(self, count: int, rng: np.random.Generator) -> tuple[Tensor, Tensor]:
        """(count, 3, X, Y) slices with their neighbours, and the (count, 4, X, Y) shares of each class."""
        bends = smooth_noise(count, 2, 5, rng) * per_example(rng.uniform(0, 2.5 * self._varied, count))
        chosen = rng.choice(len(self._slices), count, p=self._probabilities)
        crops = [self._crop(self._slices[index], bend, rng) for index, bend in zip(chosen, bends, strict=True)]
        images, shares = (torch.stack(part) for part in zip(*crops, strict=True))
        shares = torch.cat([1 - shares.sum(dim=1, keepdim=True), shares], dim=1)
        return augment_intensities(images, rng) if self._varied else images, shares

    def _crop(
        self, chosen: tuple[LabelledStack, int], bend_mm: Tensor, rng: np.random.Generator
    ) -> tuple[Tensor, Tensor]:
        stack, index = chosen
        count, size, vary = len(stack.images), np.array(stack.images.shape[1:]), self._varied
        step = rng.choice(list(_NEIGHBOUR_STEPS), p=list(_NEIGHBOUR_STEPS.values())) if vary else 1
        neighbours = index + step * rng.choice([-1, 1]) * np.array([-1, 0, 1])
        # Beyond a stack's end the slice stands in for its neighbour, and any slice may be the last one scanned.
        missing = (neighbours < 0) | (neighbours >= count) | (rng.random(3) < 0.04 * vary)
        turn = random_turn(rng)
        zoom = np.exp(vary * (rng.normal(0.02, 0.13) + rng.normal(0, 0.04, 2)))
        elsewhere = rng.random() < _ELSEWHERE_SHARE
        centre_mm = stack.spacing * (rng.uniform(0.1, 0.9, 2) * size if elsewhere else stack.heart)
        breath_holds = rng.normal(0, 2.0 * vary, (3, 1, 1, 2)) * ~(missing | (neighbours == index))[:, None, None, None]
        places = _PLACES_MM @ torch.tensor(turn * zoom, dtype=torch.float32) + bend_mm.permute(1, 2, 0)
        places = places + torch.tensor(centre_mm + rng.normal(0, 13, 2) + breath_holds, dtype=torch.float32)
        unit = (places * torch.tensor(2 / (stack.spacing * (size - 1)), dtype=torch.float32) - 1).flip(-1)
        images = grid_sample(stack.images[np.where(missing, index, neighbours), None], unit, align_corners=True)
        classes = (stack.classes[index] == CLASSES).float()
        return images[:, 0], grid_sample(classes[None], unit[1:2], align_corners=True)[0]


CLASSES = torch.tensor(list(STRUCTURES.values()), dtype=torch.uint8)[:, None, None]
_PLACES_MM = (torch.from_numpy(np.indices((_SIDE, _SIDE), np.float32)).permute(1, 2, 0) - (_SIDE - 1) / 2) * PIXEL_MM


def require_labelled(cases: Sequence[Series]) -> None:
    if len(cases) < 2:
        raise InputError("the segmenter needs two or more labelled cases, as one is held out for validation")
    for index, case in enumerate(cases):
        if lacking := [name.replace("_", " ") for name in STRUCTURES if case.mask(name) is None]:
            raise InputError(
                f"the segmenter learns three structures, and input {index} has no {' or '.join(lacking)}; "
                "name the label files beside each input with --labels NAME"
            )


def labelled_stacks(cases: Sequence[Series]) -> list[LabelledStack]:
    """One for each labelled frame."""
    return [
        _stack(case, frame) for case in cases if case.labels for frame in (case.reference, *case.labels.other_frames)
    ]


def _stack(case: Series, frame: int) -> LabelledStack:
    grid = case.grid
    classes = np.zeros(grid.shape, np.uint8)
    for name, value in STRUCTURES.items():
        classes[case.mask(name, frame)] = value
    heart = np.argwhere(classes).mean(axis=0)
    around = case.frames[frame][grid.box_around(grid.to_world(heart[None]), _AROUND_HEART_MM)]
    images = case.frames[frame] / np.float32(np.percentile(around, BRIGHT_PERCENTILE))
    images, classes = (np.ascontiguousarray(np.moveaxis(part, grid.slice_axis, 0)) for part in (images, classes))
    spacing, heart = (np.delete(part, grid.slice_axis) for part in (grid.spacing, heart))
    return LabelledStack(torch.from_numpy(images), torch.from_numpy(classes), spacing, heart)


def _slice_weights(stack: LabelledStack) -> Array:
    whole = np.pad((stack.classes[:, None] == CLASSES).flatten(2).any(dim=2).all(dim=1).numpy(), 1)
    return np.where(whole[:-2] & whole[1:-1] & whole[2:], 1.0, _END_SLICE_WEIGHT)


def random_turn(rng: np.random.Generator) -> Array:
    """A (2, 2) rotation by any angle, mirrored half of the time."""
    angle = rng.uniform(0, 2 * np.pi)
    turn = np.array([[np.cos(angle), -np.sin(angle)], [np.sin(angle), np.cos(angle)]])
    return np.asarray(turn * [1, rng.choice([-1, 1])])


def augment_intensities(images: Tensor, rng: np.random.Generator) -> Tensor:
    """(B, 3, X, Y) images as with another coil, sharpness, contrast and noise."""
    count = len(images)

    def sometimes(chance: float, low: float, high: float) -> Tensor:
        return per_example(rng.uniform(low, high, count) * (rng.random(count) < chance))

    images = torch.lerp(images, avg_pool2d(images, 3, 1, 1), sometimes(0.4, -0.8, 1.0)).clamp(min=1e-4)
    gains = smooth_noise(count, 1, 3, rng) * sometimes(0.7, 0, 0.3)
    gains = gains + smooth_noise(count, 1, 12, rng) * sometimes(0.2, 0, 0.15)
    gains = gains + torch.tensor(rng.normal(0, 0.06, (count, 3, 1, 1)) + rng.normal(0, 0.2, (count, 1, 1, 1))).float()
    images = (images.log() * sometimes(0.7, -0.45, 0.4).exp() + gains).exp() + sometimes(0.2, -0.04, 0.12)
    return (images + torch.randn_like(images) * sometimes(0.35, 0, 0.06)).abs()


def smooth_noise(count: int, channels: int, cells: int, rng: np.random.Generator) -> Tensor:
    """(count, channels, X, Y) with an SD near 1, and about `cells` independent values along a side."""
    coarse = torch.from_numpy(rng.standard_normal((count, channels, cells, cells), np.float32))
    return torch.as_tensor(interpolate(coarse, (_SIDE, _SIDE), mode="bicubic", align_corners=True))


def per_example(values: Array) -> Tensor:
    """One value for each example of a batch."""
    return torch.tensor(values, dtype=torch.float32)[:, None, None, None]
