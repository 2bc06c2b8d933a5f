"""The network that predicts how one slice's tissue moves, and what it is shown."""

from __future__ import annotations

from pathlib import Path

import torch
from torch import Tensor, nn
from torch.nn.functional import avg_pool2d, interpolate as resized, pixel_unshuffle

from regcore_cine.planes import square_of_places
from regcore_standard.learning.unet import UNet
from regcore_standard.learning.weights import Network
from regcore_standard.numerics.sampling import interpolate

SIDE, PIXELS_PER_RADIUS = 64, 24
"""A window's pixels, and how many of them span the epicardium's radius in the widest plane."""
RESTING, MOVED = (-1, 0, 1), (-2, -1, 0, 1)
"""The neighbours that are shown of each frame, in steps towards the base. Tissue descends, so it is sought below."""
STEP_PIXELS = 6.5
"""About the distance between those neighbours: 10 mm in an adult."""

_OUTPUTS = 5 + 7  # channels: the displacement's, and what else a U-Net hands to the next
_TURNS_DEG = (-11.0, -5.0, 5.0, 11.0)
_COSTS = len(RESTING) + len(MOVED) + len(_TURNS_DEG) + 3
_EDGE_PIXELS = 2.0
_GRADIENT_PIXELS = 6.0  # the weight of an error in the displacement's gradient, against one in the displacement
_BESIDE_WALL, _THROUGH_PLANE, _EARLIER_GUESS = 0.01, 0.5, 0.25  # weights of errors


def network_input(resting: Tensor, moved: Tensor, beyond: Tensor, heights: Tensor, step_pixels: float) -> Tensor:
    """(B, 11, SIDE, SIDE), from (B, 3, ...) windows at end-diastole and (B, 4, ...) windows of another frame.

    `beyond` is (B, 2, ...): the pixels by which each place lies outside the end-diastolic endocardium and epicardium.
    `heights` are (B,) shares of the ventricle's length from the apex.
    """
    heart = resting[..., square_of_places(SIDE, 1).abs() < PIXELS_PER_RADIUS].flatten(1)
    spread, mean = (part[:, None, None, None] for part in torch.std_mean(heart, dim=1))
    images = ((torch.cat([resting, moved], dim=1) - mean) / spread.clamp(min=1e-20)).clamp(-4, 4)
    facts = torch.stack([2 * heights - 1, torch.full_like(heights, step_pixels / STEP_PIXELS)], dim=1)
    return torch.cat([images, (beyond / _EDGE_PIXELS).tanh(), facts[..., None, None].expand_as(beyond)], dim=1)


class MotionNetwork(Network):
    """From `network_input` to the (B, 3, SIDE, SIDE) displacement of the middle slice's end-diastolic tissue.

    It is in pixels: along the window's two axes, and towards the base. Three U-Nets run in turn, and each sees the
    other frame as those before have aligned it. They work on blocks of 2 × 2 pixels, which a CPU convolves far faster.
    """

    kind = "motion-unet"
    shipped = Path(__file__).with_name("trained")

    places: Tensor

    def __init__(self) -> None:
        super().__init__()
        shown = 4 * (len(RESTING) + len(MOVED) + 2) + 4
        self.first = UNet(shown, _OUTPUTS, (32, 32, 48, 64), depths=(0, 1, 1, 1), normalised=True)
        self.refiners = nn.ModuleList(
            UNet(shown + 4 + _OUTPUTS + _COSTS, _OUTPUTS, (48, 48, 64, 96), depths=(0, 1, 1, 1), normalised=True)
            for _ in range(2)
        )
        places = torch.view_as_real(square_of_places(SIDE // 2, 2 / PIXELS_PER_RADIUS)).permute(2, 0, 1)
        self.register_buffer("places", places.contiguous(), persistent=False)

    def forward(self, shown: Tensor) -> Tensor:
        return self.guesses(shown)[-1]

    def guesses(self, shown: Tensor) -> list[Tensor]:
        """The displacement after each U-Net."""
        resting, moved, outlines, facts = shown.split([len(RESTING), len(MOVED), 2, 2], dim=1)
        fixed = torch.cat(
            [
                pixel_unshuffle(torch.cat([resting, outlines], dim=1), 2),
                facts[..., ::2, ::2],
                self.places.expand(len(shown), -1, -1, -1),
            ],
            dim=1,
        )
        found = self.first(torch.cat([fixed, pixel_unshuffle(moved, 2)], dim=1)).float()
        guesses = [self._displacement(found)]
        for refiner in self.refiners:
            aligned = _aligned(moved, guesses[-1].detach(), facts[:, 1:] * STEP_PIXELS)
            evidence = [fixed, pixel_unshuffle(aligned, 2), found, _costs(resting, aligned)]
            found = found + refiner(torch.cat(evidence, dim=1)).float() / 2
            guesses.append(self._displacement(found))
        return guesses

    def objective(self, shown: Tensor, truth: Tensor) -> Tensor:
        """Against (B, 4, ...): the true displacement, and each pixel's share of wall."""
        *earlier, last = (_error(guess - truth[:, :3], truth[:, 3:]) for guess in self.guesses(shown))
        return last + _EARLIER_GUESS * sum(earlier)

    def _displacement(self, outputs: Tensor) -> Tensor:
        """A shift, plus a scaling and a turn about the centre, so that a constant output is a plain contraction."""
        (along, across, through, scaling, turn, *_), (x, y) = outputs.unbind(1), self.places
        coarse = torch.stack(
            [along + 2 * (scaling * x - turn * y), across + 2 * (scaling * y + turn * x), 3 * through], dim=1
        )
        return torch.as_tensor(resized(coarse, (SIDE, SIDE), mode="bilinear"))


def _aligned(moved: Tensor, displacement: Tensor, step_pixels: Tensor) -> Tensor:
    """The windows with the in-plane motion undone, and one more at the height that the tissue has reached."""
    pixels = torch.arange(SIDE, device=moved.device)
    windows = interpolate(moved, [pixels[:, None] + displacement[:, 0], pixels + displacement[:, 1]])
    steps = (displacement[:, 2:] / step_pixels).clamp(MOVED[0], MOVED[-1])
    shares = (1 - (steps - moved.new_tensor(MOVED)[:, None, None]).abs()).clamp(min=0)
    return torch.cat([windows, (windows * shares).sum(dim=1, keepdim=True)], dim=1)


def _costs(resting: Tensor, aligned: Tensor) -> Tensor:
    """A cost volume: how well the frames would match at other heights, after a turn, and after a small shift.

    Convolutions are slow to learn to compare images, and with this they need only weigh the evidence.
    """
    fixed, (windows, moved) = resting[:, 1:2], aligned.split([len(MOVED), 1], dim=1)
    places = square_of_places(SIDE, 1).to(resting.device)
    turns = torch.tensor(_TURNS_DEG, device=resting.device).deg2rad()[:, None, None]
    turned = places * torch.polar(torch.ones_like(turns), turns) + (SIDE - 1) / 2 * (1 + 1j)
    turned = interpolate(moved.transpose(0, 1), [turned.real[None], turned.imag[None]])[0]
    miss = moved - fixed
    others = torch.cat([resting[:, ::2] - moved, windows - fixed, turned - fixed], dim=1).abs() - miss.abs()
    along, across = torch.gradient(moved + fixed, dim=(2, 3))
    round_ring = (across * places.real - along * places.imag) / places.abs()
    pulls = (miss * torch.cat([along, across, round_ring], dim=1)).tanh()
    return 3 * avg_pool2d(torch.cat([miss.abs(), others, pulls], dim=1), 2)


def _error(misses: Tensor, wall: Tensor) -> Tensor:
    """The mean absolute error of the displacement and its gradient. Every slice counts alike, as every segment does."""
    misses = misses * misses.new_tensor([1, 1, _THROUGH_PLANE])[:, None, None]
    sizes = wall.sum(dim=(2, 3), keepdim=True).clamp(min=100)
    total = (misses.abs() * (wall + _BESIDE_WALL) / sizes).sum()
    places = square_of_places(SIDE, 1).to(misses.device)
    outwards = torch.view_as_real(places.sgn()).permute(2, 0, 1)
    total = (
        total + (misses[:, :2] * outwards * wall / sizes).sum(dim=(1, 2, 3)).abs().sum()
    )  # it biases the ring's strain
    for axis in (2, 3):
        inside = wall.narrow(axis, 0, SIDE - 1) * wall.narrow(axis, 1, SIDE - 1)
        total = total + _GRADIENT_PIXELS * (misses.diff(dim=axis).abs() * inside / sizes).sum()
    return total / len(misses)
