"""Simulated slices with their true motion, varied as scanners, operators and segmenters vary them."""

from __future__ import annotations

import cmath
from collections.abc import Sequence

import numpy as np
import torch
from torch import Tensor

from regcore_cine.network.network import MOVED, PIXELS_PER_RADIUS, RESTING, SIDE, STEP_PIXELS, network_input
from regcore_cine.planes import on_rays, square_of_places
from regcore_cine.simulator.appearance import Appearance, grain, smooth_noise
from regcore_cine.simulator.heart import RestingHeart
from regcore_cine.simulator.motion import END_SYSTOLE, Beat
from regcore_standard.numerics.separable import blurred

_SLICES_PER_BEAT = 4  # neighbours share the images that have to be made
_RESLICED_SHARE, _WIDE_GAP_SHARE, _ALONE_SHARE = 0.3, 0.08, 0.04
_OUTLINE_SD_MM = 0.5  # about how far a segmenter's outline lies from a reader's


class MotionExamples:
    """Pairs of end-diastole and another frame, each from a new beat of one of some hearts."""

    def __init__(self, hearts: Sequence[RestingHeart]) -> None:
        self._hearts = hearts

    @torch.no_grad()
    def draw(self, count: int, rng: np.random.Generator) -> tuple[Tensor, Tensor]:
        """What the network is shown of `count` slices, and the truth as its `objective` takes it."""
        parts: list[tuple[Tensor, Tensor]] = []
        while sum(len(shown) for shown, _ in parts) < count:
            parts.append(_of_one_beat(self._hearts[int(rng.integers(len(self._hearts)))], rng))
        shown, truth = (torch.cat(part)[:count] for part in zip(*parts, strict=True))
        return shown, truth


def _of_one_beat(heart: RestingHeart, rng: np.random.Generator) -> tuple[Tensor, Tensor]:
    planes, beat, appearance = heart.planes, Beat.draw(heart, rng), Appearance.draw(rng)
    pose = beat.pose(rng.normal(END_SYSTOLE, 0.05) if rng.random() < 0.55 else rng.uniform(0, 0.62))
    pixel_mm = planes.radius_mm / PIXELS_PER_RADIUS * np.exp(rng.normal(0, 0.06))
    heights, chosen, step_mm, resliced = _slices(heart, pixel_mm, rng)

    # Any turn and any mirror image is allowed, so that twist is measured and not assumed.
    turn, mirrored = cmath.exp(2j * np.pi * rng.random()), rng.random() < 0.5
    window = square_of_places(SIDE, pixel_mm)
    off_centre = torch.view_as_complex(torch.from_numpy(rng.normal(0, 0.6, (len(heights), 1, 1, 2))).float())
    places = turn * (window.conj().resolve_conj() if mirrored else window) + off_centre

    moved = appearance.render(pose, places, heights, rng)
    if resliced or rng.random() < 0.3:
        resting = appearance.render(beat.pose(0), places, heights, rng)
    else:
        resting = heart.read(heart.plane_at(heights).round(), places.abs(), places.angle())[0]
    resting, moved = _other_scanner(torch.stack([resting, moved]), rng)

    places, heights = places[chosen], heights[chosen]
    beyond = places.abs() - on_rays(heart.outlines[:2], heart.plane_at(heights), places.angle())
    wall = (beyond[0] / pixel_mm + 0.5).clamp(0, 1) * (0.5 - beyond[1] / pixel_mm).clamp(0, 1)
    slips = smooth_noise(beyond.shape, 10, rng) + torch.from_numpy(rng.normal(0, 0.7, (2, 1, 1, 1))).float()
    drawn = beyond + _OUTLINE_SD_MM * rng.random() * 1.5 * slips
    now, height_now = pose.moved(places, heights)
    within = (now - places) / turn
    truth = (
        torch.stack([within.real, -within.imag if mirrored else within.imag, height_now - heights], dim=1) / pixel_mm
    )

    reach = int(rng.random() > _ALONE_SHARE)  # a lone slice stands in for its own neighbours

    def neighbours(images: Tensor, steps: tuple[int, ...]) -> Tensor:
        return images[(chosen[:, None] + reach * torch.tensor(steps)).clamp(0, len(images) - 1)]

    share = heights.flatten() / planes.length_mm + rng.normal(0, 0.05)
    shown = network_input(
        neighbours(resting, RESTING),
        neighbours(moved, MOVED),
        drawn.transpose(0, 1) / pixel_mm,
        share,
        step_mm / pixel_mm,
    )
    return shown, torch.cat([truth, wall[:, None]], dim=1)


def _slices(heart: RestingHeart, pixel_mm: float, rng: np.random.Generator) -> tuple[Tensor, Tensor, float, bool]:
    """Slices' (S, 1, 1) heights, which to learn from, their gap, and whether they lie between the scan's."""
    planes, resliced = heart.planes, rng.random() < _RESLICED_SHARE
    rings, gap = planes.heights_mm[planes.ringed], planes.gap_mm
    if resliced:
        step_mm, start = STEP_PIXELS * pixel_mm * rng.uniform(0.65, 1.3), rng.uniform(rings[0], rings[-1])
    else:
        step_mm, start = gap * max(1, round(STEP_PIXELS * pixel_mm / gap)), rng.choice(rings)
    step_mm *= 2 if rng.random() < _WIDE_GAP_SHARE else 1
    heights = start + step_mm * (
        np.arange(MOVED[0], _SLICES_PER_BEAT + MOVED[-1]) - (first := rng.integers(_SLICES_PER_BEAT))
    )
    wanted = np.abs(heights - start + step_mm * (first - (_SLICES_PER_BEAT - 1) / 2)) < step_mm * _SLICES_PER_BEAT / 2
    # Any slice beyond the rings may have been left unscanned.
    lowest, highest = (rng.choice([rings[end], planes.heights_mm[end]], p=(0.3, 0.7)) for end in (0, -1))
    scanned = (heights > lowest - 0.01) & (heights < highest + 0.01)
    chosen = np.flatnonzero((wanted & (heights > rings[0] - 0.01) & (heights < rings[-1] + 0.01))[scanned])
    return (
        torch.tensor(heights[scanned], dtype=torch.float32)[:, None, None],
        torch.from_numpy(chosen),
        step_mm,
        resliced,
    )


def _other_scanner(frames: Tensor, rng: np.random.Generator) -> Tensor:
    """Two frames of (S, X, Y) slices, each with slightly different sharpness, coil, contrast and noise."""

    def normal(sd: float, *shape: int) -> Tensor:
        return torch.from_numpy(rng.normal(0, sd, (*shape, 1, 1))).float()

    count = frames.shape[1]
    softening = rng.uniform(-0.5, 1) * (rng.random() < 0.6) + normal(0.15, 2, 1)
    frames = torch.lerp(frames, blurred(frames, [0.8, 0.8]), softening).clamp(min=1e-3)
    gains = rng.uniform(0, 0.2) * smooth_noise((SIDE, SIDE), 40, rng) + rng.uniform(0, 0.07) * smooth_noise(
        frames.shape, 12, rng
    )
    gains = gains + normal(0.05, count) + normal(0.03, 2, count)
    frames = (frames.log() * (rng.normal(0, 0.22) + normal(0.03, 2, 1)).exp() + gains).exp()
    return frames + rng.uniform(0, 0.045) * (rng.random() < 0.5) * grain(frames.shape, rng.choice([0.3, 0.5, 0.7]), rng)
