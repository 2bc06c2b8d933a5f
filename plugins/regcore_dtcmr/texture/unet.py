"""The network that predicts B-spline stationary velocities from a pair of images."""

from __future__ import annotations

from pathlib import Path
from typing import Literal

import torch
from torch import Tensor

from regcore_dtcmr.texture.cues import CONTEXT_CHANNELS, HINTS, Refinement, cues, describe
from regcore_dtcmr.texture.images import blur
from regcore_dtcmr.texture.splines import basis_of
from regcore_standard.learning.unet import UNet
from regcore_standard.learning.weights import Network

SHIPPED = Path(__file__).with_name("trained")
Shipped = Literal["noisy", "denoised", "texture"]
"""The sets of weights that come with the package, a folder each in `SHIPPED`."""

PASSES = (Refinement(coarseness=2, reach=4), Refinement(2, 3), Refinement(2, 0), Refinement(1, 0), Refinement(1, 0))


class VelocityNetwork(Network):
    """One U-Net on the control points, applied from coarse to fine. Untrained, it moves nothing.

    Each pass adds to the velocities. At a control point the U-Net says how far to go, and along which of the hints
    there. So it need not first learn what a shift looks like, and what it learns for one direction holds for all.
    """

    kind = "unet"
    shipped = SHIPPED

    def __init__(self) -> None:
        super().__init__()
        self.unet = UNet(2 * HINTS + CONTEXT_CHANNELS + len(PASSES), HINTS + 2, widths=(24, 32, 48))

    def forward(self, fixed: Tensor, moving: Tensor) -> list[Tensor]:
        """Each pass's (B, 2, K, L) coefficients in pixels, from compressed images (B, 1, X, Y)."""
        shape = fixed.shape[-2:]
        fixed, moving = describe(fixed), describe(moving)
        velocity = fixed.new_zeros(len(moving), 2, *(m.shape[1] for m in basis_of(shape, shape, fixed.device)))
        velocities = []
        for refinement, which in zip(PASSES, 2 * torch.eye(len(PASSES)).to(fixed), strict=True):
            hints, context = cues(fixed, moving, velocity, refinement)
            marks = which[:, None, None].expand(len(hints), -1, *hints.shape[-2:])
            output = self.unet(torch.cat([_invariants_of(hints / refinement.coarseness), context, marks], dim=1))
            # For each of the two kinds of hint: one distance, then a preference for each window.
            output = output.unflatten(1, (2, -1))
            weights = (output[:, :, :1] * (2 * output[:, :, 1:]).softmax(dim=2)).flatten(1, 2)
            velocities.append(velocity + blur((weights[:, :, None] * hints).sum(1), 0.7))
            # Each pass has its own loss, and learns to improve on whatever it is handed.
            velocity = velocities[-1].detach()
        return velocities


def _invariants_of(hints: Tensor) -> Tensor:
    """How long each hint is and how well it agrees with the one before it, both in about [-1, 1]."""
    lengths = (hints.square().sum(2) + 1e-4).log() / 4 + 1
    agreement = (10 * hints * hints.roll(1, dims=1)).sum(2).tanh()
    return torch.cat([lengths, agreement], dim=1)
