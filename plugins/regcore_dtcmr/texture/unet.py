"""The network that predicts B-spline stationary velocities from a pair of images."""

from __future__ import annotations

import torch
from torch import Tensor

from regcore_dtcmr.texture.images import blur, lands_inside, resize, warp
from regcore_dtcmr.texture.layers import UNet
from regcore_dtcmr.texture.splines import Lattice, SmoothFit
from regcore_dtcmr.texture.weights import Network

# The images are this many times coarser than the working pixels, pass by pass.
PASSES = (4, 4, 2, 2, 1)
# Widths and standard deviations in pixels: broad breathing, and a little local deformation.
PRIOR = ((16.0, 1.5), (6.0, 0.3))
SOLVER_STEPS = 8
HIGHEST_CONFIDENCE = 4.0


class VelocityNetwork(Network):
    """One U-Net applied from coarse to fine, with a least-squares layer on top of it.

    In each pass the U-Net sees the fixed image and the moving image as warped so far. It returns
    a correction to each and a confidence, and the last layer turns what then still differs into
    velocities on the control points. Solving for them, where a convolution would have to learn
    to, is what lets a small network trained for minutes follow shifts of many pixels.
    """

    kind = "unet"

    def __init__(self) -> None:
        super().__init__()
        self.unet = UNet(5, 3, widths=(16, 32, 32))

    def forward(self, fixed: Tensor, moving: Tensor) -> list[Tensor]:
        """Each pass's (B, 2, K, L) coefficients in pixels, from compressed images (B, 1, X, Y)."""
        shape = fixed.shape[-2:]
        fixed, moving = blur(fixed, 0.6), blur(moving, 0.6)
        fit = SmoothFit(fixed.new_zeros(len(moving), 2, *Lattice(shape, shape, fixed).shape), PRIOR)
        velocities = []
        for coarseness in PASSES:
            samples = tuple(-(-size // coarseness) for size in shape)
            step = (fixed.new_tensor(shape) / fixed.new_tensor(samples))[:, None, None]
            lattice = Lattice(shape, samples, fixed)
            displacement = lattice.displacement(fit.velocity.detach()) / step
            pair = torch.cat([resize(fixed, samples), warp(resize(moving, samples), displacement)], 1)
            edges = _local_contrast(pair)
            level = torch.full_like(pair[:, :1], coarseness / 2 - 1)
            advice = self.unet(torch.cat([pair - 1, edges, level], dim=1))
            target, source = (edges + advice[:, :2]).split(1, dim=1)
            confidence = HIGHEST_CONFIDENCE * advice[:, 2:].sigmoid() * lands_inside(displacement)
            slope = torch.cat(torch.gradient((target + source) / 2, dim=(2, 3)), dim=1) / step
            pull = coarseness * confidence * slope
            stiffness = lattice.gather(pull[:, :, None] * slope[:, None])
            velocities.append(fit.update(stiffness, lattice.gather(pull * (target - source)), SOLVER_STEPS))
        return velocities


def _local_contrast(images: Tensor) -> Tensor:
    """Images less their local mean, over their local spread, with flat areas left flat."""
    detail = images - blur(images, 3.0)
    return detail * (blur(detail.square(), 3.0) + 0.3**2).rsqrt()
